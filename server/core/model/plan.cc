#include "server/core/model/plan.h"

#include "server/core/model/transition_columns.h"

namespace markval::inline model {

absl::StatusOr<Plan> Plan::Of(const Policy& policy, const Model& model) {
  Plan plan(model, !policy.stages.empty());
  if (!plan.staged_) {
    ASSIGN_OR_RETURN(const Array<double> weights, PairWeights(policy, model));
    plan.Add(weights);
  }
  for (size_t stage = 0; stage < policy.stages.size(); ++stage) {
    const absl::StatusOr<Array<double>> weights = PairWeights(policy.Stage(stage), model);
    if (!weights.ok()) return Prefixed(fmt::format("stage {}", stage), weights.status());
    plan.Add(*weights);
  }
  return plan;
}

Plan Plan::OfActions(const Model& model, View<int32_t> actions, bool staged) {
  Plan plan(model, staged);
  const int32_t states = model.dynamics.states();
  for (size_t first = 0; first < actions.size(); first += states) {
    for (int32_t state = 0; state < states; ++state) {
      if (const int32_t action = actions[first + state]; action >= 0)
        plan.rows_.Append(static_cast<int32_t>(FindPair(model, state, action)), 1);
    }
    plan.rows_.EndRow();
  }
  return plan;
}

Plan Plan::OfChances(const Model& model, View<double> chances, bool staged) {
  Plan plan(model, staged);
  for (size_t first = 0; first < chances.size(); first += plan.pairs_)
    plan.Add(chances.subspan(first, plan.pairs_));
  return plan;
}

void Plan::Add(View<double> weights) {
  for (int32_t pair = 0; pair < std::ssize(weights); ++pair) {
    if (weights[pair] > 0) rows_.Append(pair, weights[pair]);
  }
  rows_.EndRow();
}

Array<double> Plan::Weights(int32_t stage) const {
  Array<double> weights(pairs_, 0);
  for (size_t i = 0; const int32_t pair : pairs(stage)) weights[pair] = chances(stage)[i++];
  return weights;
}

Array<int32_t> Plan::Likeliest(const Model& model) const {
  const Array<double> weights = Weights();
  Array<int32_t> actions(model.dynamics.states(), -1);
  for (int32_t state = 0; state < std::ssize(actions); ++state) {
    if (model.dynamics.terminal(state)) continue;
    const auto chance = [&](uint32_t pair) { return weights[pair]; };
    actions[state] = model.action[std::ranges::max(model.dynamics.pairs(state), {}, chance)];
  }
  return actions;
}

Policy Plan::ToPolicy(const Model& model) const {
  Policy policy{.spaces = model.spaces};
  for (int32_t stage = 0; stage < rows_.size(); ++stage) {
    Array<Policy::Entry>& entries = staged_ ? policy.stages.emplace_back() : policy.entries;
    int32_t state = 0;
    for (size_t i = 0; const uint32_t pair : pairs(stage)) {
      while (model.dynamics.first_pair[state + 1] <= pair) ++state;
      entries.push_back({state, model.action[pair], chances(stage)[i++]});
    }
  }
  return policy;
}

}  // namespace markval::inline model
