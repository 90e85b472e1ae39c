#ifndef MARKVAL_SERVER_CORE_CRITERIA_OCCUPANCY_H_
#define MARKVAL_SERVER_CORE_CRITERIA_OCCUPANCY_H_

#include "server/core/bellman/problem.h"
#include "server/core/engine/monitor.h"

// Where a policy spends its time, from the distribution `start`.
namespace markval::criteria {

struct Occupancy {
  Array<double> states;
  double error = 0;
  bool settled = true;  // It balances about as well as rounding allows.

  static Occupancy Unknown(size_t states) { return {Array<double>(states, 0), HUGE_VAL, false}; }
};

// The expected discounted visits to each state. At gamma = 1 they are infinite for a state that is
// reached and then returned to for ever.
Occupancy ExpectedVisits(const Dynamics& dynamics, const bellman::Choices& choices,
                         View<double> start, double gamma, engine::Monitor& monitor);

// The long-run share of steps in each state.
Occupancy StationaryShares(const Dynamics& dynamics, const bellman::Choices& choices,
                           View<double> start, engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_OCCUPANCY_H_
