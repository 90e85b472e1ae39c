#ifndef MARKVAL_SERVER_CORE_SOLVE_DISCOUNTED_H_
#define MARKVAL_SERVER_CORE_SOLVE_DISCOUNTED_H_

#include "server/core/solve/bellman.h"
#include "server/core/solve/monitor.h"
#include "server/core/solve/solve.h"

namespace markval {

// The values for gamma < 1. The policy, for control, holds pairs rather than actions.
Solution SolveDiscounted(const Problem& problem, double gamma, Monitor& monitor);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_DISCOUNTED_H_
