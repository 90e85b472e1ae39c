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
  SparseRows Rows() const;

  // Sets the values of the other states from those of the core.
  void Complete(const bellman::Problem& problem, double gamma, View<int32_t> choice,
                Array<double>& v, Job& job) const;

 private:
  void Peel(Job& job);

  // The states that some other state leads to, and the policy's matrix on them. A place is a number
  // in this list.
  Flags is_entered_;
  Array<int32_t> entered_;
  SparseRows rows_;
  Array<int32_t> tail_;    // The places outside the core; each leads only to it or to later ones.
  Array<int32_t> places_;  // Those inside.
  Array<int32_t> states_;
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_CORE_STATES_H_
