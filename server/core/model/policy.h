#ifndef MARKVAL_SERVER_CORE_MODEL_POLICY_H_
#define MARKVAL_SERVER_CORE_MODEL_POLICY_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "server/core/base/error.h"
#include "server/core/model/model.h"

namespace markval::inline model {

// Chooses an action at each point of a box.
class Rule {
 public:
  virtual ~Rule() = default;
  // Points outside the box are clamped. An action is -1 where none is known, and all are as likely.
  virtual void Act(const States& points, int32_t* actions) const = 0;
  // The best of the `allowed` actions at one point, or -1 if none of them is known.
  virtual int32_t BestAllowed(const States& /*point*/, View<bool> /*allowed*/) const { return -1; }

  bool of_beliefs = false;  // Its points must then be distributions.
  // What it is made of, for export.
  std::string features;
  int32_t feature_count = 0;
  Array<double> weights;
};

// A table of the chances of actions in states, or else a rule. It belongs to no model.
struct Policy {
  struct Entry {
    int32_t state;
    int32_t action;
    double probability;
  };

  struct Pair {
    int32_t state;
    int32_t action;
  };

  // Sorted by state and action. Each state's probabilities are positive and sum to 1.
  Array<Entry> entries;
  // Null for a policy that is matched by index.
  std::shared_ptr<const Spaces> spaces;
  // Takes each available action equally often, and has no entries.
  bool uniform = false;
  // In place of entries, for the box and actions of `spaces`.
  std::shared_ptr<const Rule> rule;
  // Of a table that was learned, the pairs that were tried, sorted by state and then from best to
  // worst. They say what to do where the best action is not allowed.
  Array<Pair> ranking;
  // In place of entries, those of each step of a horizon.
  std::vector<Array<Entry>> stages;

  Policy Stage(size_t stage) const { return {.entries = stages[stage], .spaces = spaces}; }
  // The entries of one state.
  View<Entry> Row(int32_t state) const;

  // Sets `out` to a row of actions and chances for each of `states`, which have all of `actions`.
  void Chances(const States& states, int32_t actions, SparseRows& out) const;
};

// Validates, sorts and renormalises. A state whose probabilities are all zero has no row. An error
// about one entry has its position as its row.
absl::StatusOr<Policy> MakePolicy(Array<Policy::Entry> entries,
                                  std::shared_ptr<const Spaces> spaces);

// The same, where `stage` has the step of each entry, or is empty. The steps count up from 0.
absl::StatusOr<Policy> MakePolicy(Array<Policy::Entry> entries, View<int32_t> stage,
                                  std::shared_ptr<const Spaces> spaces);

// One of some `chances`, which sum to 1, by a number `drawn` uniformly from [0, 1).
inline size_t Draw(View<double> chances, double drawn) {
  constexpr size_t kRun = 8;  // So many are passed with no branch, which could not be predicted.
  size_t last = 0;
  for (size_t i = 0; i < chances.size() && drawn >= 0;) {
    for (const size_t end = std::min(i + kRun, chances.size()); i < end; drawn -= chances[i++])
      last = std::max(last, i * static_cast<size_t>((drawn >= 0) & (chances[i] > 0)));
  }
  return last;
}

// An action, and the chance with which it was chosen.
struct Choice {
  int32_t action;
  double probability;
};

// Refuses flags that are given and are not one for each action in each state, or allow nothing.
absl::Status CheckAllowed(View<bool> allowed, size_t states, size_t actions);

// Draws an action for each state, among those `allowed` there if that is not empty. Where none of
// its own is, a learned policy takes the best that is, and any other is refused.
absl::StatusOr<std::vector<Choice>> Act(const Policy& policy, const States& states,
                                        const Spaces& spaces, View<bool> allowed,
                                        std::mt19937_64& random);

// The policy with a row of actions and chances for each state.
Policy TableOf(const SparseRows& chances, std::shared_ptr<const Spaces> spaces);

// The same policy in the indices of `spaces`. A rule finds finite states' points in their labels.
// Refuses one with stages.
absl::StatusOr<Policy> Translate(const Policy& policy, const Spaces& spaces);

// The chance with which `policy` takes each pair of `model` when in its state.
absl::StatusOr<Array<double>> PairWeights(const Policy& policy, const Model& model);

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_POLICY_H_
