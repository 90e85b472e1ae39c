#ifndef MARKVAL_SERVER_CORE_SOLVE_POLICY_SYSTEM_H_
#define MARKVAL_SERVER_CORE_SOLVE_POLICY_SYSTEM_H_

#include <optional>

#include "server/core/solve/graph.h"
#include "server/core/solve/linear_solver.h"
#include "server/core/solve/order.h"
#include "server/core/solve/rows.h"

namespace markval {

// The equations v = r + gamma P v of one policy.
//
// A policy that resets, reorders, drains or stops keeps coming back to only some states. Those and
// all that they lead to are the core, which is solved first. Each other state needs one backup.
class PolicySystem {
 public:
  // How hard to look for a core.
  enum class Effort : uint8_t { kNone, kIfObvious, kFull };

  // The core is numbered as in `order`, if there is one. `choices` must outlive the system.
  PolicySystem(const Problem& problem, double gamma, Choices choices, const Order* order,
               Effort effort, Monitor& monitor);

  size_t core_size() const { return core_size_; }
  // About how many entries an iteration reads.
  size_t work() const { return rows_.column.size() + 2 * core_size_; }

  // Iterates a deterministic policy's equations on `v`, until their residual's radius is within
  // `target`. Returns false if they converge too slowly, once about `free_work` entries have been
  // spent.
  bool Iterate(double target, size_t free_work, Array<double>& v);

  // Solves for `v` until the residual is within `target`. Returns false if that fails. Iterate may
  // not be used afterwards.
  bool Solve(double target, LinearSolver::Rung& rung, Array<double>& v);

 private:
  void FindCore(Effort effort);
  // Calls `visit` with each other state that `state` may lead to, perhaps more than once.
  template <typename Visit>
  void ForEachSuccessor(int32_t state, const Visit& visit) const;
  // Puts the core's values in their places, and solves the other states.
  void Scatter(Array<double> core, Array<double>& v) const;
  // The right side of a state's equation, less the left. `pivot` gets the slope of that.
  double Excess(int32_t state, const Array<double>& v, double& pivot) const;
  int32_t State(size_t i) const { return core_.empty() ? static_cast<int32_t>(i) : core_[i]; }

  const Problem problem_;
  const double gamma_;
  const Choices choices_;
  Monitor& monitor_;
  Job& job_;
  Flags entered_;        // Whether any other state leads to each. Empty if all are in the core.
  Array<int32_t> tail_;  // Entered but outside the core; each leads only to the core or later ones.
  Array<int32_t> core_;  // May be empty for all states in their own order.
  size_t core_size_;
  SparseRows rows_;
  std::optional<LinearSolver> solver_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_POLICY_SYSTEM_H_
