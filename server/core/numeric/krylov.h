#ifndef MARKVAL_SERVER_CORE_NUMERIC_KRYLOV_H_
#define MARKVAL_SERVER_CORE_NUMERIC_KRYLOV_H_

#include "absl/functional/function_ref.h"
#include "server/core/base/array.h"
#include "server/core/numeric/kernels.h"
#include "server/pool/job.h"

namespace markval::numeric {

// BiCGStab (van der Vorst 1992), one product at a time. Eigen's stops on the 2-norm, runs on one
// thread, cannot be watched or cancelled, and would multiply by A where our sweeps give that
// product for less. Methods that minimise the residual over a few directions stall as gamma
// nears 1.
class BiCgStab {
 public:
  // Sets `product` to A y, for a y that is about the inverse of A times b, and returns y. That is
  // either b itself or `room`, which holds finite numbers.
  using Preconditioned =
      absl::FunctionRef<const double*(const double* b, double* room, double* product)>;

  // Two sizes of the residual. Both are infinite after a breakdown.
  struct Norms {
    double largest;
    double mass;  // The sum of the magnitudes.
  };

  // Starts from x = 0. `apply` must outlive it. Where a residual and its product are nearly at
  // right angles, the step that minimises is so short that the method stalls. So their cosine is
  // taken to be at least `least_cosine` (Sleijpen and van der Vorst 1995).
  BiCgStab(Preconditioned apply, Array<double> b, double least_cosine, Job& job);

  void Step();
  // Goes on from x = 0 with this as the residual, which should be close to the one that it has.
  // Unlike a new start, that keeps what it has learned (Sleijpen and van der Vorst 1996).
  void Replace(Array<double> residual);

  const Norms& norms() const { return norms_; }
  const Array<double>& residual() const { return r_; }
  Array<double>& x() { return x_; }

 private:
  // Measure(a, b), where an empty b is the shadow residual.
  Sums Products(const Array<double>& a, const Array<double>& b);
  // Steps along y, whose product with A is given. Returns the shadow residual times the new one.
  double Move(double length, const double* y, const Array<double>& product);

  Preconditioned apply_;
  double least_cosine_;
  Job& job_;
  Array<double> r_, x_, p_, v_, y_, t_;
  Norms norms_{};
  double square_ = 0;  // Of the residual.
  double rho_ = 0;
  double alpha_ = 0;
  bool second_half_ = false;
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_KRYLOV_H_
