#ifndef MARKVAL_SERVER_CORE_CRITERIA_DISCOUNTED_H_
#define MARKVAL_SERVER_CORE_CRITERIA_DISCOUNTED_H_

#include "server/core/bellman/operator.h"
#include "server/core/criteria/solution.h"

namespace markval::criteria {

// The fixed point of an operator, for a gamma below 1. It begins from `start`, unless that is
// empty.
Solution SolveDiscounted(bellman::Operator& bellman, double gamma, engine::Monitor& monitor,
                         Array<double> start = {});

// The least and greatest reward of a step. That is 0 once the episode has ended.
numeric::Change RewardRange(const bellman::Problem& problem, const engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_DISCOUNTED_H_
