#ifndef MARKVAL_SERVER_CORE_MODEL_TRANSITION_COLUMNS_H_
#define MARKVAL_SERVER_CORE_MODEL_TRANSITION_COLUMNS_H_

#include <string>
#include <vector>

#include "server/core/model/outcomes.h"

// Models whose transitions have several rewards, or intervals in place of probabilities.
namespace markval::inline model {

// More about some transitions. Each column is empty, or has an entry for each.
struct TransitionColumns {
  // The first is the name of the transitions' own reward, and has no column.
  std::vector<std::string> names;
  std::vector<Array<double>> rewards;
  Array<double> low;
  Array<double> high;
};

// As BuildFromTransitions.
absl::StatusOr<Model> BuildWithColumns(Array<Transition>& transitions, TransitionColumns columns,
                                       ModelBuilder builder);

// Gives a model the rewards of `columns`, whose entries are of these `pairs`, which are all of its
// own in any order.
absl::Status AddPairRewards(View<std::pair<int32_t, int32_t>> pairs, TransitionColumns columns,
                            Model& model);

// Calls `visit(pair, outcomes)` for each pair of a model, in order.
template <typename Visit>
void ForEachPair(const Model& model, const Payoff& payoff, const Visit& visit) {
  for (int32_t state = 0; state < model.dynamics.states(); ++state) {
    for (const uint32_t pair : model.dynamics.pairs(state))
      visit(pair, PairOutcomes(model, state, pair, payoff));
  }
}

// A model with other transitions for the same pairs. It keeps its names, start and rules.
absl::StatusOr<Model> WithTransitions(const Model& model, Array<Transition>& transitions,
                                      const TransitionColumns& columns);

// The pair of an action in a state, or -1.
int64_t FindPair(const Model& model, int32_t state, int32_t action);

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_TRANSITION_COLUMNS_H_
