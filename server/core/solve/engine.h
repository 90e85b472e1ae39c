#ifndef MARKVAL_SERVER_CORE_SOLVE_ENGINE_H_
#define MARKVAL_SERVER_CORE_SOLVE_ENGINE_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "server/core/solve/policy_system.h"

namespace markval {

// Finds the fixed point of a discounted Bellman operator, which every criterion but the finite
// horizon reduces to. It picks its methods from the structure and the convergence that it sees, and
// proves nothing: only the last backup, which it returns, is evidence.
//
//   1. Modified policy iteration, while iterating a policy's equations converges fast.
//   2. Otherwise sweeps outward from the best states, while they make headway.
//   3. Otherwise policy iteration, with the equations solved by a Krylov method on a multigrid.
//
// It remembers what worked, for the next problem on the same dynamics.
class Engine {
 public:
  struct Result {
    Array<double> backed_up;  // Tv.
    Array<int32_t> choice;    // For control, the greedy pairs of v.
    Residual residual;
    StopReason stop_reason;
  };
  // The radius of the residual that would be enough, given the latest one; 0 if none would.
  using Target = absl::FunctionRef<double(const Residual&)>;

  explicit Engine(Monitor& monitor) : monitor_(monitor) {}

  // Starts from `v`, or from nothing if it is empty.
  Result Run(const Problem& problem, double gamma, Array<double> v, Target target);

 private:
  class Search;

  Monitor& monitor_;
  std::optional<Order> order_;
  LinearSolver::Rung rung_ = LinearSolver::Rung::kMultigrid;
  bool slow_ = false;       // Plain iteration was too slow.
  bool seek_core_ = true;   // Policies have had small cores.
  bool sweeps_pay_ = true;  // Ordered sweeps have not yet failed.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_ENGINE_H_
