#ifndef MARKVAL_SERVER_CORE_RULES_STEP_PARTS_H_
#define MARKVAL_SERVER_CORE_RULES_STEP_PARTS_H_

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "server/core/rules/rules.h"

// What building and simulating a Step share: the parts of its expressions, and its errors.
namespace markval::rules {

// For each word of the next state's key, how much it exceeds the present one, as the sum of the
// part that does not depend on the events and the part that does. It is NaN if a variable leaves
// its range.
std::vector<std::pair<NodeId, NodeId>> KeyChanges(const Rules& rules, Graph& graph);

// A sum's terms that use no event, those that use an event and no action, and those that use both.
using Terms = std::array<NodeId, 3>;
// Those of each reward.
std::vector<Terms> RewardTerms(const Rules& rules, Graph& graph);

// The error for a `fault` in one state, under an action and events unless their keys are null.
absl::Status StepError(const Rules& rules, const double* state, const double* action,
                       const double* event, const std::string& fault);
// Why the next state, or whether the episode ends, is undefined there.
std::string NextStateFault(const Rules& rules, const double* state, const double* action,
                           const double* event);
// The fault of an event's chances. Empty if they have none.
std::string ChancesFault(const Rules& rules, size_t event, View<double> chances);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_STEP_PARTS_H_
