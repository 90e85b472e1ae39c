#ifndef MARKVAL_SERVER_CORE_BELLMAN_DERIVED_H_
#define MARKVAL_SERVER_CORE_BELLMAN_DERIVED_H_

#include "server/core/bellman/components.h"
#include "server/core/bellman/problem.h"

// Problems made from others. Each accounts for the rounding that this took in its `terms` and
// `reward_error`.
namespace markval::bellman {

struct Derived {
  Dynamics dynamics;
  Array<double> reward;
  Array<double> weights;
  double reward_error = 0;
  Array<int32_t> origin;  // From a reduction: the pair that each one came from, or -1 for a stop.

  Problem problem() const { return {dynamics, reward, weights, reward_error}; }
};

// A policy's Markov chain, as a problem with one pair in each state that is not terminal. It
// takes shifts.
Derived ChainOf(const Problem& problem, Job& job);

// Gives each terminal state a pair that stays there and earns its entry of `earned`. REQUIRES: no
// pair ends the episode.
Derived WithLoops(const Problem& problem, View<double> earned);

// How to reduce a problem to some of its states.
struct Reduction {
  View<uint8_t> allowed;  // The pairs to keep. Empty for all.
  // Entering a state that is not kept ends the episode, and pays `gamma` times its entry here.
  // Empty for nothing.
  View<double> outside;
  double gamma = 1;
  int32_t stoppers = 0;  // The nodes numbered below this may also stop, for nothing.
  // A pair that may stay in its node is repeated until it leaves. This keeps only total rewards.
  bool skip_loops = false;
};

// Keeps `states`, in that order. `rank` has the place of each of them, and -1 for the others.
Derived Restrict(const Problem& problem, View<int32_t> states, View<int32_t> rank,
                 const Reduction& reduction, Job& job);

// Keeps all states, and the `allowed` pairs.
Derived WithPairs(const Problem& problem, const Flags& allowed, Job& job);

// Keeps the states of `nodes`, and merges those of each node into one that has all their pairs.
Derived Quotient(const Problem& problem, const Components& nodes, const Reduction& reduction,
                 Job& job);

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_DERIVED_H_
