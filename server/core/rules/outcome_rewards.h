#ifndef MARKVAL_SERVER_CORE_RULES_OUTCOME_REWARDS_H_
#define MARKVAL_SERVER_CORE_RULES_OUTCOME_REWARDS_H_

#include "server/core/rules/rules.h"

// A built model keeps each pair's mean reward. That is not enough once its probabilities move.
namespace markval::rules {

// Whether some reward depends on the events, in discrete time.
bool HasRandomRewards(const Rules& rules);

// The model that was built from such rules, with a transition for each combination of the
// events.
absl::StatusOr<Model> WithOutcomeRewards(const Rules& rules, const Model& model, Job& job);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_OUTCOME_REWARDS_H_
