#include "server/core/trees/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace markval::trees {
namespace {

struct alignas(8) Total {
  void operator+=(Total other) { *this = {sum + other.sum, count + other.count}; }
  Total operator-(Total other) const { return {sum - other.sum, count - other.count}; }
  // What its mean takes off the sum of squares.
  double Explained() const { return static_cast<double>(sum) * sum / count; }

  float sum = 0;
  float count = 0;
};
using Histogram = std::vector<Total>;  // For each column and bin.

struct Split {
  double gain = 0;
  int32_t column = 0;
  BinSet right = 0;
  Total of_right;
};

class Grower {
 public:
  Grower(const Binned& points, const Tree::Shape& shape) : points_(points), shape_(shape) {}

  Tree Grow(std::span<Example> examples) && {
    spare_.resize(examples.size());
    Histogram all = Count(examples);
    Total total;
    for (int bin = 0; bin < kBins; ++bin) total += all[bin];
    AddLeaf(total);
    Divide(0, examples, total, all, 1);
    return std::move(tree_);
  }

 private:
  void AddLeaf(Total total) {
    tree_.nodes.push_back({0, 0, static_cast<int32_t>(tree_.nodes.size()),
                           total.count == 0 ? 0 : total.sum / (total.count + shape_.shrinkage),
                           total.count});
  }

  Histogram Count(View<Example> examples) const {
    const size_t width = points_.width();
    Histogram histogram(width * kBins);
    Total* const cells = histogram.data();
    const uint8_t* const codes = points_.codes.data();
    for (const auto [point, target] : examples) {
      const uint8_t* const bins = codes + point * width;
      for (size_t c = 0; c < width; ++c) cells[c * kBins + bins[c]] += {target, 1};
    }
    return histogram;
  }

  // Categories are taken in order of their means (Fisher 1958). Missing numbers may go either way.
  // A bin with no example goes with its neighbours or, if it has none, with the most.
  void Try(int32_t column, const Total* cells, Total total, Split& best) const {
    const bool nominal = points_.bins.columns[column].nominal;
    std::array<uint8_t, kBins> order{};
    size_t size = 0;
    for (int bin = nominal ? 0 : 1; bin < kBins; ++bin) {
      if (cells[bin].count > 0) order[size++] = bin;
    }
    if (nominal) {
      std::ranges::stable_sort(std::span(order).first(size), {},
                               [&](uint8_t bin) { return cells[bin].sum / cells[bin].count; });
    }
    for (int missing = 0; missing <= (!nominal && cells[0].count > 0 ? 1 : 0); ++missing) {
      Total right = missing == 1 ? cells[0] : Total();
      BinSet set = missing;
      for (size_t i = size; i-- > 0;) {
        right += cells[order[i]];
        set |= (nominal ? BinSet{1} : ~BinSet{0}) << order[i];
        const Total left = total - right;
        if (std::min(left.count, right.count) < shape_.least_leaf) continue;
        const double gain = left.Explained() + right.Explained() - total.Explained();
        if (gain > best.gain) best = {gain, column, set, right};
      }
    }
    if (best.column != column || 2 * best.of_right.count <= total.count) return;
    for (int bin = 0; bin < (nominal ? kBins : 1); ++bin)
      best.right |= static_cast<BinSet>(cells[bin].count == 0) << bin;
  }

  void Divide(size_t node, std::span<Example> examples, Total total, Histogram& histogram,
              int level) {
    constexpr double kRounding = 1e-5;  // Of sums in single precision.
    Split best;
    for (int32_t c = 0; std::cmp_less(c, points_.width()); ++c)
      Try(c, &histogram[static_cast<size_t>(c) * kBins], total, best);
    if (best.gain == 0) return;
    const uint8_t* const codes = points_.codes.data() + best.column;
    const size_t width = points_.width();
    size_t lefts = 0;
    size_t rights = 0;
    double squares = 0;
    for (const Example example : examples) {
      const size_t right = best.right >> codes[example.point * width] & 1;
      examples[lefts] = spare_[rights] = example;
      lefts += 1 - right;
      rights += right;
      squares += example.target * example.target;
    }
    std::copy_n(spare_.begin(), rights, examples.begin() + static_cast<ptrdiff_t>(lefts));
    const double variance = (squares - total.Explained()) / total.count;
    if (best.gain < std::max(shape_.least_z * shape_.least_z * variance, kRounding * squares))
      return;

    const size_t left = tree_.nodes.size();
    Tree::Node& own = tree_.nodes[node];
    own = {best.right, best.column, static_cast<int32_t>(left), own.value, own.count};
    tree_.depth = std::max(tree_.depth, level);
    AddLeaf(total - best.of_right);
    AddLeaf(best.of_right);
    if (level == shape_.depth) return;
    Histogram smaller = Count(lefts < rights ? examples.first(lefts) : examples.last(rights));
    for (size_t i = 0; i < smaller.size(); ++i) histogram[i] = histogram[i] - smaller[i];
    Divide(left, examples.first(lefts), total - best.of_right, lefts < rights ? smaller : histogram,
           level + 1);
    Divide(left + 1, examples.last(rights), best.of_right, lefts < rights ? histogram : smaller,
           level + 1);
  }

  const Binned& points_;
  const Tree::Shape& shape_;
  Tree tree_;
  Array<Example> spare_;
};

}  // namespace

Tree Tree::Grow(const Binned& points, std::span<Example> examples, const Shape& shape) {
  return Grower(points, shape).Grow(examples);
}

void Tree::Exchange(Archive& archive) {
  archive("nodes", nodes);
  archive("depth", depth);
  const auto valid = [&](const Node& node) {
    return node.left >= 0 && node.left < std::ssize(nodes) - (node.right == 0 ? 0 : 1);
  };
  archive.Require(!nodes.empty() && nodes.size() <= kBins && depth <= kMostDepth &&
                      std::ranges::all_of(nodes, valid),
                  "nodes");
}

// A level at a time, so that the look-ups of many points overlap.
Array<uint8_t> Tree::Leaves(const Binned& points) const {
  constexpr size_t kBlock = 1024;
  Array<uint8_t> leaves(points.size(), 0);
  const size_t width = points.width();
  const Node* const all = nodes.data();
  for (size_t begin = 0; begin < leaves.size(); begin += kBlock) {
    const std::span<uint8_t> block(&leaves[begin], std::min(kBlock, leaves.size() - begin));
    for (int level = 0; level < depth; ++level) {
      for (const uint8_t* bins = points[begin]; uint8_t& at : block) {
        at = all[at].left + (all[at].right >> bins[all[at].column] & 1);
        bins += width;
      }
    }
  }
  return leaves;
}

std::string Tree::Describe(int32_t node, const Bins& bins, const Spaces& spaces) const {
  std::map<int32_t, BinSet> sets;
  for (int32_t parent = node - 1; parent >= 0; --parent) {
    const Node& own = nodes[parent];
    if (IsLeaf(parent) || (node != own.left && node != own.left + 1)) continue;
    sets.try_emplace(own.column, ~BinSet{0}).first->second &=
        node == own.left ? ~own.right : own.right;
    node = parent;
  }
  std::vector<std::string> parts;
  parts.reserve(sets.size());
  for (const auto& [column, set] : sets) parts.push_back(bins.Describe(column, set, spaces));
  return fmt::to_string(fmt::join(parts, " and "));
}

void Forest::Exchange(Archive& archive) {
  archive("terms", terms);
  archive("trees", trees);
}

bool Forest::Fits(size_t width) const {
  return terms.size() <= width && std::ranges::all_of(trees, [&](const Tree& tree) {
           return std::ranges::all_of(tree.nodes, [&](const Tree::Node& node) {
             return static_cast<size_t>(node.column) < width;
           });
         });
}

void Forest::Add(Tree tree, double weight) {
  for (Tree::Node& node : tree.nodes) node.value *= static_cast<float>(weight);
  trees.push_back(std::move(tree));
}

double Forest::operator()(const uint8_t* bins) const {
  double sum = 0;
  for (size_t c = 0; c < terms.size(); ++c) sum += terms[c][bins[c]];
  for (const Tree& tree : trees) sum += tree.nodes[tree.Leaf(bins)].value;
  return sum;
}

}  // namespace markval::trees
