#ifndef MARKVAL_SERVER_CORE_BELLMAN_GRAPH_H_
#define MARKVAL_SERVER_CORE_BELLMAN_GRAPH_H_

#include <cstdint>
#include <vector>

#include "server/core/bellman/components.h"

namespace markval::bellman {

// Questions about what can happen in some dynamics, whatever the probabilities. Each considers only
// the pairs that are flagged in `allowed`.
class Graph {
 public:
  Graph(const Dynamics& dynamics, Job& job);

  int32_t StateOf(size_t pair) const { return state_of_pair_[pair]; }
  Flags AllPairs() const { return Flags(dynamics_.pair_count(), 1); }

  // The strongly connected sets that no allowed pair leaves or ends the episode from.
  Components ClosedClasses(const Flags& allowed) const;

  // The largest sets in which some policy can stay for ever and visit every state (maximal end
  // components). Narrows `allowed` to the pairs that do stay.
  Components EndComponents(Flags& allowed) const;

  // Extends `reached` to the states that may reach it, and sets the `choice` of each new one to a
  // pair that may lead a step closer.
  void Attract(const Flags& allowed, Flags& reached, Array<int32_t>& choice) const;

  // The states from which some policy surely ends the episode or reaches `goal`. Narrows `allowed`
  // to the pairs that never leave them. `choice` gets such a policy, outside the goal.
  Flags SurelyEnding(const Flags& goal, Flags& allowed, Array<int32_t>& choice) const;

 private:
  class Erosion;

  Components StrongComponents(const Flags& allowed, const Flags& left_out) const;
  bool Leaves(uint32_t pair, const Array<int32_t>& component) const;

  const Dynamics& dynamics_;
  Job& job_;
  Array<int32_t> state_of_pair_;
  numeric::Lists entering_;  // The pairs that may lead to each state from another.
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_GRAPH_H_
