#ifndef MARKVAL_SERVER_CORE_CRITERIA_HORIZON_H_
#define MARKVAL_SERVER_CORE_CRITERIA_HORIZON_H_

#include "server/core/bellman/problem.h"
#include "server/core/criteria/solution.h"

namespace markval::criteria {

// The values of the first of `horizon` stages, or of all, first stage first. `next` comes in with
// the terminal values, and goes out with those of the second stage.
Solution SolveHorizon(const bellman::Problem& problem, double gamma, int32_t horizon,
                      bool all_stages, Array<double>& next, engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_HORIZON_H_
