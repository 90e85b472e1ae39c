#ifndef MARKVAL_SERVER_CORE_SOLVE_OCCUPANCY_H_
#define MARKVAL_SERVER_CORE_SOLVE_OCCUPANCY_H_

#include "server/core/solve/graph.h"
#include "server/core/solve/monitor.h"
#include "server/core/solve/rows.h"

// Where a policy spends its time, from the distribution `start`.
namespace markval {

struct Occupancy {
  Array<double> states;
  double error = 0;
  bool settled = true;  // It balances about as well as rounding allows.
};

// The states that a chain may visit. That is a matter of paths, not of numbers that may be tiny.
Flags Reached(const SparseRows& rows, View<double> start);

// The expected discounted visits to each state. At gamma = 1 they are infinite for a state that is
// reached and then returned to for ever.
Occupancy ExpectedVisits(const Dynamics& dynamics, const Choices& choices, View<double> start,
                         double gamma, Monitor& monitor);

// The long-run share of steps in each state.
Occupancy StationaryShares(const Dynamics& dynamics, const Choices& choices, View<double> start,
                           Monitor& monitor);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_OCCUPANCY_H_
