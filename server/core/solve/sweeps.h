#ifndef MARKVAL_SERVER_CORE_SOLVE_SWEEPS_H_
#define MARKVAL_SERVER_CORE_SOLVE_SWEEPS_H_

#include "server/core/solve/monitor.h"
#include "server/core/solve/order.h"

namespace markval {

// Gauss-Seidel value iteration in `order`, which revisits only the states whose successors have
// changed. It suits models in which value flows from a goal, where policy iteration needs a step
// for every few layers of states.
//
// Returns true once no backup would move any of `v` by more than `threshold`. Returns false when
// time is up, or when `patience` sweeps in a row have made little headway.
bool SweepInOrder(const Problem& problem, double gamma, const Order& order, double threshold,
                  int patience, Array<double>& v, Monitor& monitor);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_SWEEPS_H_
