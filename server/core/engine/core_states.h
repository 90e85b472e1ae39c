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
  // A policy with a pair for each state. Its matrix, if given, is quicker to read than the model.
  struct Policy {
    const bellman::Problem& problem;
    View<int32_t> choice;
    const SparseRows* matrix = nullptr;
  };
  // Whether the model's rows are so many that a policy's matrix is worth writing out for that.
  static bool WantsMatrix(const Dynamics& dynamics);

  // Nothing if the policy enters more than the share `largest` of the states.
  static std::optional<Core> Find(const Policy& policy, double largest, Job& job);

  const Array<int32_t>& states() const { return states_; }
  // Whether most of the states that the policy enters are outside it too.
  bool has_long_tail() const { return tail_.size() > states_.size(); }
  // The policy's matrix on its states.
  SparseRows Rows() const;

  // Sets the values of the other states from those of the core. REQUIRES: a terminal state has 0.
  void Complete(const Policy& policy, double gamma, Array<double>& v, Job& job) const;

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
