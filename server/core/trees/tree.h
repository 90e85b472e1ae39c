#ifndef MARKVAL_SERVER_CORE_TREES_TREE_H_
#define MARKVAL_SERVER_CORE_TREES_TREE_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "server/core/trees/bins.h"

namespace markval::trees {

// Points, as the bins of their columns.
struct Binned {
  size_t width() const { return bins.columns.size(); }
  size_t size() const { return codes.size() / width(); }
  const uint8_t* operator[](size_t point) const { return &codes[point * width()]; }

  Bins bins;
  Array<uint8_t> codes;
};

// What is to be predicted at a point.
struct Example {
  int32_t point;
  float target;
};

struct Tree {
  static constexpr int kMostDepth = 5;  // So that a node's number is also a bin.
  // A point goes on to node `left`, or to the one after if its bin is in `right`. A leaf leads to
  // itself.
  struct Node {
    BinSet right;
    int32_t column;
    int32_t left;
    float value;  // The mean target of its examples, shrunk towards 0.
    float count;  // Of those.
  };
  struct Shape {
    int depth;
    float least_leaf;  // Examples.
    // A split needs a difference of so many standard errors between its sides.
    float least_z;
    float shrinkage = 0;  // A mean is taken as if so many more examples had the target 0.
  };

  // The best split of each node, by squared error. It reorders the examples.
  static Tree Grow(const Binned& points, std::span<Example> examples, const Shape& shape);
  void Exchange(Archive& archive);

  bool IsLeaf(size_t node) const { return std::cmp_equal(nodes[node].left, node); }
  uint8_t Leaf(const uint8_t* bins) const {
    int32_t at = 0;
    for (int level = 0; level < depth; ++level)
      at = nodes[at].left + static_cast<int32_t>(nodes[at].right >> bins[nodes[at].column] & 1);
    return at;
  }
  Array<uint8_t> Leaves(const Binned& points) const;
  // The conditions that lead to a node. Empty for the root.
  std::string Describe(int32_t node, const Bins& bins, const Spaces& spaces) const;

  std::vector<Node> nodes;
  int32_t depth = 0;
};

// A sum of trees, and of a term for each column.
struct Forest {
  void Exchange(Archive& archive);
  // Whether it reads only so many columns.
  bool Fits(size_t width) const;

  void Add(Tree tree, double weight);
  double operator()(const uint8_t* bins) const;

  std::vector<std::array<float, kBins>> terms;  // Empty for none.
  std::vector<Tree> trees;
};

}  // namespace markval::trees

#endif  // MARKVAL_SERVER_CORE_TREES_TREE_H_
