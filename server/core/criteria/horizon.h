#ifndef MARKVAL_SERVER_CORE_CRITERIA_HORIZON_H_
#define MARKVAL_SERVER_CORE_CRITERIA_HORIZON_H_

#include "server/core/bellman/problem.h"
#include "server/core/criteria/solution.h"

namespace markval::criteria {

// So many steps, or so much time.
struct Span {
  double length;
  double gamma = 1;  // For a step, or for a unit of time.
  // Asks for the values at each whole time, first stage first. REQUIRES: a whole length.
  bool stages = false;
  double rate = 0;  // As Model::uniform_rate. Rewards are for a step of the uniformised chain.
  // If not empty, the values' mean over this is to be accurate relative to its size.
  View<double> start;
};

// The values at the start of a span. `next` comes in with the terminal values and, in discrete
// time, goes out with those of the second stage. It takes shifts.
Solution SolveHorizon(const bellman::Problem& problem, const Span& span, Array<double>& next,
                      engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_HORIZON_H_
