#ifndef MARKVAL_SERVER_CORE_BELLMAN_SETS_H_
#define MARKVAL_SERVER_CORE_BELLMAN_SETS_H_

#include <optional>

#include "server/core/model/outcomes.h"

namespace markval::bellman {

// The fields mean what they do in Question, in solve.proto. With neither of the first two, the sets
// are the model's own intervals.
struct Uncertainty {
  std::optional<double> radius;
  std::optional<double> confidence;
  bool optimistic = false;
  bool adversary = false;
};

// For each pair, the set of distributions over its outcomes from which nature chooses. The one that
// suits nature best depends only on the order in which it ranks the outcomes (Givan, Leach and Dean
// 2000; Strehl and Littman 2008).
struct Sets {
  // The rewards are those of `payoff` times `sign`. It takes shifts.
  Sets(const Model& model, const Payoff& payoff, double sign, const Uncertainty& uncertainty);

  auto outcomes(size_t pair) const { return std::views::iota(begin[pair], begin[pair + 1]); }

  // Sets the pair's entries of `chances`, given its outcomes in `order` from nature's favourite
  // down. Returns the place in that order at which the chance that may be moved runs out.
  size_t Choose(size_t pair, View<uint32_t> order, double* chances) const;

  // The transitions that have those chances, where `anywhere` stands for the state `chosen`.
  Array<Transition> Transitions(const Model& model, View<double> chances, int32_t chosen,
                                double sign) const;

  Array<uint32_t> begin = {0};
  // The rest have an entry for each outcome. `next` is as in Transition, or else is `anywhere`: a
  // state that the counts never showed, which nature picks.
  Array<int32_t> next;
  Array<double> reward;
  Array<double> nominal;  // One member of the set.
  Array<double> low;      // These two are empty for a radius.
  Array<double> high;
  double radius = 0;
  int32_t anywhere;
  bool goes_anywhere = false;
  int32_t most_outcomes = 0;
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_SETS_H_
