#ifndef MARKVAL_SERVER_CORE_SOLVE_KRYLOV_H_
#define MARKVAL_SERVER_CORE_SOLVE_KRYLOV_H_

#include "absl/functional/function_ref.h"
#include "server/core/array.h"
#include "server/core/solve/monitor.h"

namespace markval {

// Sets y to about the inverse of a matrix A times b, and `product` to A y.
using Preconditioned = absl::FunctionRef<void(const double* b, double* y, double* product)>;

// Adds to `x` the solution e of A e = `residual`, until no entry of what is left of `residual`
// exceeds `target`. Returns false, with a good iterate, if time runs out or if `patience` steps in
// a row gain little.
//
// This is BiCGStab (van der Vorst 1992). Eigen's stops on the 2-norm, runs on one thread, cannot be
// cancelled, and would multiply by A where our sweeps give that product at half the cost. Methods
// that minimise the residual over a few directions stall as gamma nears 1.
bool Correct(Preconditioned apply, int patience, double target, Array<double>& residual,
             Array<double>& x, Monitor& monitor);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_KRYLOV_H_
