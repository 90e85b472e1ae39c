#ifndef MARKVAL_SERVER_CORE_NUMERIC_KERNELS_H_
#define MARKVAL_SERVER_CORE_NUMERIC_KERNELS_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

// The inner loops of a sweep, compiled for each vector extension and chosen at run time.
// They take raw pointers, since no library type may cross between differently compiled code.
namespace markval::numeric {

// out[i] = compressed row number row[i] times x, or number i if `row` is null.
void MultiplyRows(const uint32_t* begin, const uint32_t* row, size_t count, const int32_t* column,
                  const double* value, const double* x, double* out);

// The same for compressed row number row[i], with shift[i] added to its columns. It is quickest
// where neighbours have the same row.
void MultiplyShiftedRows(const uint32_t* begin, const uint32_t* row, const int32_t* shift,
                         size_t count, const int32_t* column, const double* value, const double* x,
                         double* out);

// The pairs of a run of states. The future of pair k is gamma * future[j], where j is row[k], or
// k - first_pair[0] if `row` is null.
struct Pairs {
  const uint32_t* first_pair;
  size_t states;
  const uint32_t* row;
  const double* future;
  double gamma;
};

// Each state's largest sum of a pair's reward and future, and its first pair within `slack` of
// that. A state without pairs gets 0 and -1.
void BestPairs(const Pairs& pairs, const double* reward, double slack, double* best,
               int32_t* choice);

// The mean of each state's futures, not discounted, by equal weights if `weight` is null.
void MeanPairs(const Pairs& pairs, const double* weight, double* mean);

// The extremes of after - before, which are infinite if one is NaN, and the largest magnitude.
struct Change {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double magnitude = 0;
  double sum = 0;   // Of the difference.
  double mass = 0;  // The sum of its distances from a centre.

  // Of two ranges of entries together.
  Change operator+(const Change& other) const {
    return {std::min(low, other.low), std::max(high, other.high),
            std::max(magnitude, other.magnitude), sum + other.sum, mass + other.mass};
  }
  double norm() const { return std::max(high, -low); }
  double middle() const { return (low + high) / 2; }
  // How far the difference is from a constant, which must be 0 if `from_zero`.
  double Radius(bool from_zero) const { return from_zero ? norm() : (high - low) / 2; }
};
// A null `before` is zero.
Change Compare(const double* before, const double* after, size_t count, double centre = 0);

// Two inner products, and the largest and the sum of some magnitudes.
struct Sums {
  double cross = 0;
  double square = 0;
  double largest = 0;
  double mass = 0;

  Sums operator+(const Sums& other) const {
    return {cross + other.cross, square + other.square, std::max(largest, other.largest),
            mass + other.mass};
  }
};
// a . b, a . a and the magnitudes in a.
Sums Measure(const double* a, const double* b, size_t count);
// Sets x += length * step and r -= length * product, and returns Measure(r, b). `step` may be r.
Sums Advance(double length, const double* step, const double* product, const double* b, double* x,
             double* r, size_t count);

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_KERNELS_H_
