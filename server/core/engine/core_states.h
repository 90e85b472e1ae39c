#ifndef MARKVAL_SERVER_CORE_ENGINE_CORE_STATES_H_
#define MARKVAL_SERVER_CORE_ENGINE_CORE_STATES_H_

#include <optional>

#include "server/core/bellman/problem.h"

namespace markval::engine {

// A policy that resets, reorders, drains or stops keeps coming back to only some states. Those and
// all that they lead to are its core, whose equations can be solved alone. Each other state then
// needs one backup.
class Core {
 public:
  // Nothing, unless many states are plainly outside it. `choice` has a pair for each state.
  static std::optional<Core> Find(const Dynamics& dynamics, View<int32_t> choice, Job& job);

  const Array<int32_t>& states() const { return states_; }
  // The policy's matrix on those states.
  SparseRows Rows(const Dynamics& dynamics, View<int32_t> choice, Job& job) const;

  // Sets the values of the other states from those of the core.
  void Complete(const bellman::Problem& problem, double gamma, View<int32_t> choice,
                Array<double>& v, Job& job) const;

 private:
  Flags entered_;        // Whether any other state leads to each.
  Array<int32_t> tail_;  // Entered but outside the core; each leads only to the core or later ones.
  Array<int32_t> states_;
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_CORE_STATES_H_
