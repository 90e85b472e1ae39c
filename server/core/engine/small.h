#ifndef MARKVAL_SERVER_CORE_ENGINE_SMALL_H_
#define MARKVAL_SERVER_CORE_ENGINE_SMALL_H_

#include "server/core/bellman/problem.h"
#include "server/core/engine/monitor.h"

namespace markval::engine {

// The values of a problem of a few states, by policy iteration with exact elimination. Here gamma
// may be 1, if some policy surely ends the episode and any that may not loses without limit.
Array<double> SolveSmall(const bellman::Problem& problem, double gamma, Monitor& monitor);

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_SMALL_H_
