#ifndef MARKVAL_SERVER_CORE_ENGINE_PLAIN_SWEEPS_H_
#define MARKVAL_SERVER_CORE_ENGINE_PLAIN_SWEEPS_H_

#include "server/core/bellman/problem.h"
#include "server/core/engine/monitor.h"

namespace markval::engine {

// Gauss-Seidel value iteration in the states' own order. It suits a problem that is nearly acyclic
// in that order, and needs no copy of it. REQUIRES: a control problem.

struct Swept {
  double moved = 0;  // The most that a value did.
  double magnitude = 0;
};
// `falling` takes the last state first.
Swept SweepOnce(const bellman::Problem& problem, double gamma, Array<double>& values,
                Monitor& monitor, bool falling = false);
double SweepWork(const bellman::Problem& problem);

// Sweeps with no discount.
// Returns true once no sweep moves a value by more than `goal` or by rounding. Returns false, with
// the values it has, when time is up, a value passes `limit`, or its forecast is too long.
bool SweepInPlace(const bellman::Problem& problem, double goal, double limit, Array<double>& v,
                  Monitor& monitor);

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_PLAIN_SWEEPS_H_
