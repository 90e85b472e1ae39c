#ifndef MARKVAL_SERVER_CORE_NUMERIC_SPLITTING_H_
#define MARKVAL_SERVER_CORE_NUMERIC_SPLITTING_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "server/core/numeric/ordering.h"

namespace markval::numeric {

// A matrix split as A = diagonal - L - U, with L below the diagonal and U above, and the sweeps
// over it. With pivots D, which start as the diagonal, (D - L) D^-1 (D - U) approximates A.
//
// All vectors are indexed by place in the ordering. One that a sweep writes must hold finite
// numbers beforehand, since padding multiplies them by 0.
class Splitting {
 public:
  // The first three are as in MMatrix.
  Splitting(const RowMix& rates, double scale, View<double> row_sums, const Ordering& ordering,
            Job& job);

  size_t size() const { return diagonal_.size(); }
  size_t entries() const { return entries_; }
  const std::vector<size_t>& parts() const { return parts_; }
  double diagonal(size_t i) const { return diagonal_[i]; }
  double row_sum(size_t i) const { return row_sums_[i]; }

  // Calls `visit(column, entry)` for row i of L + U. Some entries may be 0.
  template <typename Visit>
  void ForEachEntry(size_t i, const Visit& visit) const {
    const auto row = static_cast<int32_t>(i);
    if (lower_.near[i] != 0) visit(row - 1, lower_.near[i]);
    if (upper_.near[i] != 0) visit(row + 1, upper_.near[i]);
    for (const size_t far : {lower_.Far(i), upper_.Far(i)}) {
      for (const uint32_t entry : far_.entries(far)) visit(far_.column[entry], far_.value[entry]);
    }
  }
  // The most calls that ForEachEntry makes.
  size_t Width(size_t i) const {
    return 2 + far_.columns(lower_.Far(i)).size() + far_.columns(upper_.Far(i)).size();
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
  // Rows come in slices that are padded to one width, so that the loop over a row is unrolled.
  static constexpr size_t kSlice = 16;
  static constexpr uint8_t kRagged = 255;

  struct Triangle {
    // Each row's entry beside the diagonal. A sweep has that neighbour in a register.
    Array<double> near;
    Array<uint8_t> width;  // Of each slice, or kRagged.
    size_t first_far = 0;

    // The row of `far_` that has row i's other entries. An unused one follows each slice, so that
    // slices can lie anywhere.
    size_t Far(size_t i) const { return first_far + i + i / kSlice; }
  };
  struct Source;

  // Takes room in `far_` for the places from `begin` to `end`, and fills them in if there is
  // enough.
  void Split(const Source& source, size_t begin, size_t end);

  // For the rows from `begin` to `end` of L in rising order, or else of U in falling order, calls
  // `body(i, far, near, last)`. That gets the row's far entries times x, its near entry, and what
  // the call before returned, which should be that neighbour's x.
  template <bool kLower, typename Body>
  void Walk(size_t begin, size_t end, const double* x, const Body& body) const;
  // The same for all rows, each after those that it depends on.
  template <bool kLower, typename Body>
  void Sweep(const double* x, const Body& body) const;

  Job& job_;
  std::vector<size_t> parts_;
  Triangle lower_;
  Triangle upper_;
  SparseRows far_;
  std::atomic<size_t> entries_ = 0;  // The room taken in it.
  Array<double> diagonal_;
  Array<double> row_sums_;
  Array<double> inverse_;  // Of the pivots.
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_SPLITTING_H_
