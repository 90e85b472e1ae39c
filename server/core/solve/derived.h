#ifndef MARKVAL_SERVER_CORE_SOLVE_DERIVED_H_
#define MARKVAL_SERVER_CORE_SOLVE_DERIVED_H_

#include "server/core/solve/bellman.h"
#include "server/core/solve/graph.h"

namespace markval {

// A control problem made from another, which accounts for the rounding that this took.
struct Derived {
  Dynamics dynamics;
  Array<double> reward;
  double reward_error = 0;
  Array<int32_t> origin;  // From Quotient: the pair that each one came from, or -1 for a stop.

  Problem problem() const { return {dynamics, reward, {}, reward_error}; }
};

// A policy's Markov chain, as a problem with one pair in each state that is not terminal.
Derived ChainOf(const Problem& problem, Job& job);

// Merges the states of each of `nodes` and keeps their `allowed` pairs. Entering a state of no node
// ends the episode. The nodes numbered below `stoppers` may also stop, for nothing.
Derived Quotient(const Problem& problem, const Components& nodes, const Flags& allowed,
                 int32_t stoppers, Job& job);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_DERIVED_H_
