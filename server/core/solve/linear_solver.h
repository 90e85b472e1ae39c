#ifndef MARKVAL_SERVER_CORE_SOLVE_LINEAR_SOLVER_H_
#define MARKVAL_SERVER_CORE_SOLVE_LINEAR_SOLVER_H_

#include <optional>

#include "server/core/solve/elimination.h"
#include "server/core/solve/multigrid.h"

namespace markval {

// Solves (I - gamma P) x = b, for P with no negative entries, with the cheapest of these that works.
//
// Where states mostly lead one way in the numbering, as in transport, a forward and a backward sweep
// carry values from one turning point to the next. Only the values at those few states are then
// unknown, and the Krylov method works on them. Otherwise it works on all states, with a multigrid.
// Where many traps of different depths defeat that too, the states are eliminated.
class LinearSolver {
 public:
  LinearSolver(SparseRows transitions, double gamma, Monitor& monitor);

  // An x whose residual is within `target`, unless `solved` says that it is only the best found.
  struct Result {
    Array<double> x;
    bool solved;
  };
  Result Solve(Array<double> b, double target);

 private:
  bool SolveAtTurns(const Array<double>& b, double target, Array<double>& x);

  const double gamma_;
  Monitor& monitor_;
  Lumped matrix_;
  std::optional<Level> sweeps_;
  Array<int32_t> turns_;
  std::optional<Multigrid> multigrid_;
  std::optional<Elimination> elimination_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_LINEAR_SOLVER_H_
