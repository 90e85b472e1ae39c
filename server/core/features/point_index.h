#ifndef MARKVAL_SERVER_CORE_FEATURES_POINT_INDEX_H_
#define MARKVAL_SERVER_CORE_FEATURES_POINT_INDEX_H_

#include <cstdint>
#include <memory>

#include "server/core/base/array.h"

namespace markval::features {

// Finds the nearest of some fixed points, by Euclidean distance. Thread-safe.
class PointIndex {
 public:
  PointIndex(Array<double> numbers, size_t dimension);
  ~PointIndex();

  // Fills `found` and `squares` with the nearest points and their squared distances, nearest first,
  // and returns how many there are.
  size_t Find(const double* point, std::span<uint32_t> found, double* squares) const;

 private:
  struct Tree;
  const std::unique_ptr<const Tree> tree_;
};

}  // namespace markval::features

#endif  // MARKVAL_SERVER_CORE_FEATURES_POINT_INDEX_H_
