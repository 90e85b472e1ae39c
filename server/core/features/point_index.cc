#include "server/core/features/point_index.h"

#include <nanoflann.hpp>
#include <utility>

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

struct PointIndex::Tree {
  explicit Tree(Points given)
      : points(std::move(given)), tree(static_cast<int>(points.dimension), points) {}

  Points points;
  nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Points>, Points> tree;
};

PointIndex::PointIndex(Array<double> numbers, size_t dimension)
    : tree_(std::make_unique<Tree>(Points{std::move(numbers), dimension})) {}

PointIndex::~PointIndex() = default;

size_t PointIndex::Find(const double* point, std::span<uint32_t> found, double* squares) const {
  return tree_->tree.knnSearch(point, found.size(), found.data(), squares);
}

}  // namespace markval::features
