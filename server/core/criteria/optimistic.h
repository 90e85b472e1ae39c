#ifndef MARKVAL_SERVER_CORE_CRITERIA_OPTIMISTIC_H_
#define MARKVAL_SERVER_CORE_CRITERIA_OPTIMISTIC_H_

#include "server/core/criteria/transient.h"

namespace markval::criteria {

// Totals by plain sweeps alone, each within a small share of its size, and within `allowance`
// unless that is 0. No total may be larger in size than `largest`. If the rewards have both signs,
// or sweeps are too slow, there are no errors or policy, and the values, if any, are only a start.
// REQUIRES: what SolveTransient does.
Totals SweepOptimistically(const bellman::Problem& problem, double allowance, double largest,
                           engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_OPTIMISTIC_H_
