#ifndef MARKVAL_SERVER_CORE_MODEL_POLICY_H_
#define MARKVAL_SERVER_CORE_MODEL_POLICY_H_

#include <cstdint>
#include <memory>

#include "server/core/error.h"
#include "server/core/model/model.h"

namespace markval {

// A table of the chances of actions in states, which belongs to no model.
struct Policy {
  struct Entry {
    int32_t state;
    int32_t action;
    double probability;
  };

  // Sorted by state and action. Each state's probabilities are positive and sum to 1.
  Array<Entry> entries;
  // Null for a policy that is matched by index.
  std::shared_ptr<const Spaces> spaces;
  // Takes each available action equally often, and has no entries.
  bool uniform = false;

  // The entries of one state.
  View<Entry> Row(int32_t state) const;

  // Calls `visit(action, chance)` for what it may do in a state that has all of `actions`.
  template <typename Visit>
  void ForEach(int32_t state, int32_t actions, const Visit& visit) const {
    for (int32_t action = 0; uniform && action < actions; ++action) visit(action, 1.0 / actions);
    for (const Entry& entry : Row(state)) visit(entry.action, entry.probability);
  }

  // The chance of an action in such a state.
  double Chance(int32_t state, int32_t action, int32_t actions) const;
};

// Validates, sorts and renormalises. A state whose probabilities are all zero has no row. An error
// about one entry has its position as its row.
absl::StatusOr<Policy> MakePolicy(Array<Policy::Entry> entries,
                                  std::shared_ptr<const Spaces> spaces);

// The policy that takes `actions[s]` in each state s of `model` where that is not negative.
Policy DeterministicPolicy(const Model& model, View<int32_t> actions);

// The same table in the indices of `spaces`.
absl::StatusOr<Policy> Translate(const Policy& policy, const Spaces& spaces);

// The chance with which `policy` takes each pair of `model` when in its state.
absl::StatusOr<Array<double>> PairWeights(const Policy& policy, const Model& model);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_MODEL_POLICY_H_
