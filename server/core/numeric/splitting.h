#ifndef MARKVAL_SERVER_CORE_NUMERIC_SPLITTING_H_
#define MARKVAL_SERVER_CORE_NUMERIC_SPLITTING_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "server/core/numeric/ordering.h"
#include "server/core/numeric/triangle.h"

namespace markval::numeric {

// A matrix split as A = diagonal - L - U, with L below the diagonal and U above, and the sweeps
// over it. With pivots D, which start as the diagonal, (D - L) D^-1 (D - U) approximates A.
//
// The entries of L and U are rounded to single precision. The diagonal makes up for that, so that A
// keeps its row sums, however small they are.
//
// All vectors are indexed by place in the ordering. One that a sweep writes must hold finite
// numbers beforehand, since padding multiplies them by 0.
class Splitting {
 public:
  // The first three are as in MMatrix.
  Splitting(const RowMix& rates, double scale, View<double> row_sums, const Ordering& ordering,
            Job& job);

  // Takes these `rows` from other `rates`, whose rows sum to 1 - scale times theirs. Returns false,
  // and is then of no use, if they join two parts or there is no room. The pivots must be set
  // again.
  bool Patch(const RowMix& rates, double scale, const Ordering& ordering, View<int32_t> rows);

  size_t size() const { return diagonal_.size(); }
  size_t entries() const { return value_count_; }
  const std::vector<size_t>& parts() const { return parts_; }
  double diagonal(size_t i) const { return diagonal_[i]; }
  double row_sum(size_t i) const { return row_sums_[i]; }

  // Calls `visit(column, entry)` for the entries of row i of L + U that are not 0.
  template <typename Visit>
  void ForEachEntry(size_t i, const Visit& visit) const {
    const auto unless_zero = [&](int32_t column, double entry) {
      if (entry != 0) visit(column, entry);
    };
    const auto row = static_cast<int32_t>(i);
    unless_zero(row - 1, lower_.near[i]);
    unless_zero(row + 1, upper_.near[i]);
    lower_.ForEachFar(i, unless_zero);
    upper_.ForEachFar(i, unless_zero);
  }

  // Sets the pivots of an incomplete factorisation that is exact for a tridiagonal matrix, and
  // moves `share` of the other fill to the diagonal. At 1 this keeps the row sums (modified ILU;
  // Gustafsson 1978), which suits a diffusion. At 0 it is close to symmetric Gauss-Seidel.
  void Factorize(double share);
  // Sets the pivots to the diagonal again.
  void ResetPivots();

  // x = (D - L)^-1 b.
  void Forward(const double* b, double* x) const;

  // Sets step = (D - U)^-1 D v and product = (D - L)^-1 A step, in just two sweeps (Eisenstat
  // 1981). REQUIRES: Factorize.
  void Precondition(const double* v, double* step, double* product, double* scratch) const;
  // The largest magnitude in (D - L) v.
  double ForwardNorm(const double* v) const;

  // The rest of a Gauss-Seidel smoother, while D is the diagonal.
  // Adds b - A x, for the x of Forward, into the `sums` of each row's group. -1 is no group.
  // REQUIRES: no group has rows of two parts.
  void Restrict(const double* x, const int32_t* group, double* sums) const;
  // y = the backward sweep from x, and product = A y unless that is null.
  void Backward(const double* b, const double* x, double* y, double* product) const;

 private:
  struct Source;

  bool Fits() const { return column_count_ <= columns_.size() && value_count_ <= values_.size(); }
  // Takes room for the far entries of the places from `begin` to `end`, and fills them in if there
  // is enough.
  void Split(const Source& source, size_t begin, size_t end);

  // Calls `body(rows)` on short runs of a triangle's rows, each after those that it depends on.
  template <typename Body>
  void Sweep(const Triangle& triangle, const Body& body) const;
  // Calls `visit(i, (triangle x)[i])` for each row. Rows of one part are on one thread.
  template <typename Visit>
  void Multiply(const Triangle& triangle, const double* x, const Visit& visit) const;

  Job& job_;
  std::vector<size_t> parts_;
  Flags starts_;  // Where a sweep starts, and so has no neighbour at hand. One more ends them.
  Triangle lower_{.lower = true};
  Triangle upper_;
  // What those point to. The arrays that come in pairs have the lower's first.
  std::array<Array<Triangle::Slice>, 2> slices_;
  std::array<Array<Triangle::Rate>, 2> near_;
  Array<int32_t> columns_;
  Array<Triangle::Rate> values_;
  std::atomic<size_t> column_count_ = 0;  // The room taken in them.
  std::atomic<size_t> value_count_ = 0;
  Array<double> diagonal_;
  Array<double> row_sums_;
  Array<double> inverse_;  // Of the pivots.
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_SPLITTING_H_
