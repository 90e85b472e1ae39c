#ifndef MARKVAL_SERVER_CORE_SOLVE_GRAPH_H_
#define MARKVAL_SERVER_CORE_SOLVE_GRAPH_H_

#include <cstdint>
#include <numeric>
#include <vector>

#include "server/core/model/model.h"
#include "server/pool/job.h"

namespace markval {

// One flag for each state or pair.
using Flags = std::vector<uint8_t>;

// Lists of numbers, one for each of a range of keys.
struct Lists {
  Array<uint32_t> begin;
  Array<int32_t> items;

  View<int32_t> operator[](size_t key) const {
    return {items.data() + begin[key], items.data() + begin[key + 1]};
  }
};

// Sorts by counting. `generate(add)` is run twice, and calls `add(key, item)` for every item.
template <typename Generate>
Lists GroupBy(size_t keys, const Generate& generate) {
  Lists lists{Array<uint32_t>(keys + 2, 0), {}};
  generate([&](size_t key, int32_t /*item*/) { ++lists.begin[key + 2]; });
  std::partial_sum(lists.begin.begin(), lists.begin.end(), lists.begin.begin());
  lists.items.resize(lists.begin.back());
  generate([&](size_t key, int32_t item) { lists.items[lists.begin[key + 1]++] = item; });
  lists.begin.pop_back();
  return lists;
}

// Sets of states, numbered from 0.
struct Components {
  Array<int32_t> of;  // For each state, or -1.
  int32_t count = 0;
};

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
  // to the pairs that never leave them.
  Flags SurelyEnding(const Flags& goal, Flags& allowed) const;

 private:
  Components StrongComponents(const Flags& allowed) const;
  bool Leaves(uint32_t pair, const Array<int32_t>& component) const;
  // Forbids every pair that may enter a `doomed` state from another, and dooms in turn each state
  // that is not `safe` and is left with no pair that moves.
  void Erode(std::vector<int32_t> doomed, const Flags& safe, Flags& allowed) const;
  bool Moves(uint32_t pair) const;

  const Dynamics& dynamics_;
  Job& job_;
  Array<int32_t> state_of_pair_;
  Lists entering_;  // The pairs that may lead to each state from another.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_GRAPH_H_
