#ifndef MARKVAL_SERVER_CORE_ENGINE_SWEEPS_H_
#define MARKVAL_SERVER_CORE_ENGINE_SWEEPS_H_

#include "server/core/engine/monitor.h"
#include "server/core/engine/order.h"

namespace markval::engine {

// When to give up: after so many sweeps in a row that make little progress, after so much work, or
// when steady progress shows that so much more is needed.
struct Patience {
  int sweeps;
  double work = HUGE_VAL;
  double forecast = HUGE_VAL;
};

// Gauss-Seidel value iteration in `order`, which revisits only the states whose successors have
// changed. It suits models in which value flows from a goal, where policy iteration needs a step
// for every few layers of states.
//
// Returns true once no backup would move any of `v` by more than `threshold`. Returns false when
// time is up, or patience runs out.
bool SweepInOrder(const bellman::Problem& problem, double gamma, const Order& order,
                  double threshold, const Patience& patience, Array<double>& v, Monitor& monitor);

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_SWEEPS_H_
