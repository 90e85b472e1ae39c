#ifndef MARKVAL_SERVER_CORE_RULES_SURE_REWARDS_H_
#define MARKVAL_SERVER_CORE_RULES_SURE_REWARDS_H_

#include <vector>

#include "server/core/rules/rules.h"

namespace markval::rules {

// Fills in each reward of each of a model's pairs, where the rules are a Step in discrete time and
// no reward depends on an event. That needs no outcomes, so it is far quicker than an Expander.
// Returns false for other rules, or if a reward is at fault.
bool FindSureRewards(const Rules& rules, const Model& model, std::vector<Array<double>>& rewards,
                     Job& job);

}  // namespace markval::rules

#endif  // MARKVAL_SERVER_CORE_RULES_SURE_REWARDS_H_
