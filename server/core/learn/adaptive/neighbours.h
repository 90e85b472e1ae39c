#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_NEIGHBOURS_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_NEIGHBOURS_H_

#include <optional>
#include <vector>

#include "server/core/features/point_index.h"
#include "server/core/learn/adaptive/kept_rows.h"

namespace markval::learn::adaptive {

// For each axis, one over the deviation of the points, or 0 if they do not vary.
std::vector<double> ScalesOf(const KeptRows& kept);

// The nearest of some fixed points to a given one, and weights that mix them into it.
class Neighbours {
 public:
  // What was found. Each thread needs its own.
  struct Found {
    size_t size() const { return index.size(); }

    std::vector<uint32_t> index;  // Nearest first.
    std::vector<double> squares;  // Of the distances.
    std::vector<double> offsets;  // From the given point to each.
    std::vector<double> weights;
  };

  Neighbours(Array<double> points, size_t width)
      : width_(width), points_(points), index_(std::move(points), width) {}

  // Enough to surround a point.
  static size_t Usual(size_t width) { return std::min<size_t>(4 * (width + 1), 48); }

  void Find(const double* point, size_t count, Found& found) const;
  // Sets the weights, which are not negative and sum to 1. They minimise |sum of w z|^2 plus a
  // small multiple of the sum of w |z|^2, over the offsets z. So they reproduce linear functions
  // nearly, where the point is surrounded, with as few and as near neighbours as can do so.
  void Mix(Found& found) const;

 private:
  const size_t width_;
  const Array<double> points_;
  const features::PointIndex index_;
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_NEIGHBOURS_H_
