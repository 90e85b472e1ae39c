#ifndef MARKVAL_SERVER_CORE_CRITERIA_TRANSIENT_H_
#define MARKVAL_SERVER_CORE_CRITERIA_TRANSIENT_H_

#include "server/core/bellman/problem.h"
#include "server/core/engine/monitor.h"

namespace markval::criteria {

// Total rewards, each with a bound on its error, and a policy that earns them within those bounds.
struct Totals {
  Array<double> values;
  Array<double> errors;
  Array<int32_t> policy;
  bool stalled = false;  // The errors are larger than was asked, and rounding is not the cause.
};

// Aims at errors within `allowance`, and starts from `guess` unless that is empty.
// REQUIRES: a control problem with no terminal state, in which some policy surely ends the episode,
// and any that may not loses without limit.
Totals SolveTransient(const bellman::Problem& problem, double allowance, View<double> guess,
                      engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_TRANSIENT_H_
