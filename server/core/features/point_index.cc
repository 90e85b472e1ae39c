#include "server/core/features/point_index.h"

#include <nanoflann.hpp>
#include <numeric>
#include <utility>
#include <vector>

namespace markval::features {
namespace {

// NOLINTBEGIN(readability-identifier-naming): nanoflann's names.
struct Points {
  size_t kdtree_get_point_count() const { return numbers.size() / dimension; }
  double kdtree_get_pt(size_t point, size_t axis) const {
    return numbers[point * dimension + axis];
  }
  template <typename Bounds>
  bool kdtree_get_bbox(Bounds& /*bounds*/) const {
    return false;
  }

  Array<double> numbers;
  size_t dimension;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

// Once the tree is built, the points are stored in its order, so that a leaf's lie side by side.
struct PointIndex::Tree {
  static constexpr size_t kPointsOfALeaf = 32;

  explicit Tree(Points given)
      : points(std::move(given)),
        tree(static_cast<int>(points.dimension), points, {kPointsOfALeaf}),
        given_place(tree.vAcc) {
    Array<double> ordered;
    ordered.reserve(points.numbers.size());
    for (const size_t i : given_place)
      Append(ordered, {&points.numbers[i * points.dimension], points.dimension});
    points.numbers = std::move(ordered);
    std::iota(tree.vAcc.begin(), tree.vAcc.end(), 0);
  }

  Points points;
  nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Points>, Points> tree;
  const std::vector<uint32_t> given_place;
};

PointIndex::PointIndex(Array<double> numbers, size_t dimension)
    : tree_(std::make_unique<Tree>(Points{std::move(numbers), dimension})) {}

PointIndex::~PointIndex() = default;

size_t PointIndex::Find(const double* point, std::span<uint32_t> found, double* squares) const {
  const size_t count = tree_->tree.knnSearch(point, found.size(), found.data(), squares);
  for (uint32_t& place : found.first(count)) place = tree_->given_place[place];
  return count;
}

}  // namespace markval::features
