#ifndef MARKVAL_SERVER_CORE_ENGINE_IN_ORDER_H_
#define MARKVAL_SERVER_CORE_ENGINE_IN_ORDER_H_

#include "server/core/bellman/problem.h"
#include "server/core/engine/monitor.h"

namespace markval::engine {

// Solves the strongly connected components one at a time, each after those that it leads to, to a
// residual of `goal`. An acyclic problem takes one pass. Returns nothing on finding a component of
// more than `largest` states, or when time is up.
std::optional<Array<double>> SolveInOrder(const bellman::Problem& problem, double gamma,
                                          size_t largest, double goal, Monitor& monitor);

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_IN_ORDER_H_
