#ifndef MARKVAL_SERVER_CORE_SOLVE_LINEAR_SOLVER_H_
#define MARKVAL_SERVER_CORE_SOLVE_LINEAR_SOLVER_H_

#include <optional>

#include "server/core/solve/elimination.h"
#include "server/core/solve/multigrid.h"

namespace markval {

// Solves (I - gamma P) x = b, for P with no negative entries, by a Krylov method.
//
// Where states mostly lead one way in the numbering, as in transport, a forward and a backward
// sweep carry values from one turning point to the next, and the method works on those few states
// alone. Otherwise it works on all states, and climbs a ladder of preconditioners until one keeps
// pace.
class LinearSolver {
 public:
  enum class Rung : uint8_t {
    kMultigrid,      // The fastest on a diffusion, and quickly given up elsewhere.
    kSweeps,         // Cheap, and stable on any flow.
    kFullMultigrid,  // Whatever its levels cost, and with patience.
    kElimination,    // For many traps of different depths.
  };

  // `rung` is kept by the caller, so that a like system need not climb again.
  LinearSolver(SparseRows transitions, double gamma, Rung& rung, Monitor& monitor);

  // An x whose residual is within `target`, unless `solved` says that it is only the best found.
  struct Result {
    Array<double> x;
    bool solved;
  };
  Result Solve(Array<double> b, double target);

 private:
  bool SolveAtTurns(const Array<double>& b, double target, Array<double>& x);

  bool SolveOnRung(double target, Array<double>& residual, Array<double>& x);

  const double gamma_;
  Rung& rung_;
  Monitor& monitor_;
  Lumped matrix_;
  std::optional<Level> sweeps_;
  Array<int32_t> turns_;
  std::optional<Multigrid> multigrid_;
  std::optional<Elimination> elimination_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_LINEAR_SOLVER_H_
