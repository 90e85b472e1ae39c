#ifndef MARKVAL_SERVER_CORE_CRITERIA_AVERAGE_H_
#define MARKVAL_SERVER_CORE_CRITERIA_AVERAGE_H_

#include "server/core/base/error.h"
#include "server/core/bellman/problem.h"
#include "server/core/criteria/solution.h"

namespace markval::criteria {

// Each state's best gain, with a bias as the values. `gain` is set if the states that are not
// terminal share one. REQUIRES: a control problem; see ChainOf.
// It takes shifts. `start` is a guess at the bias, or is empty.
absl::StatusOr<Solution> SolveAverage(const bellman::Problem& problem, engine::Monitor& monitor,
                                      View<double> start = {});

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_AVERAGE_H_
