#include "server/core/rules/outcome_rewards.h"

#include <algorithm>

#include "server/core/base/memory.h"
#include "server/core/model/transition_columns.h"
#include "server/core/rules/expansion.h"

namespace markval::rules {

bool HasRandomRewards(const Rules& rules) {
  return !rules.rates && std::holds_alternative<Step>(rules.moves) &&
         std::ranges::any_of(rules.rewards, [&](const Reward& reward) {
           return !reward.earned.empty() && rules.graph.Uses(reward.earned[0], Op::kEvent);
         });
}

absl::StatusOr<Model> WithOutcomeRewards(const Rules& rules, const Model& model, Job& job) {
  const Valuations& states = *model.spaces->states.valuations();
  const size_t words = states.variables.words();
  const size_t rewards = rules.rewards.size();
  const double most =
      static_cast<double>(model.action.size()) * std::get<Step>(rules.moves).events.combinations();
  RETURN_IF_ERROR(
      ReserveMemory("the reward of each event", most * (100 + 24 * static_cast<double>(rewards))));
  ASSIGN_OR_RETURN(const auto expander, MakeExpander(rules));
  Array<Transition> transitions;
  TransitionColumns columns{.rewards = std::vector<Array<double>>(rewards)};
  columns.names.reserve(rewards);
  for (const Reward& reward : rules.rewards) columns.names.push_back(reward.name);
  Array<double> buffer;
  for (size_t at = 0, size = states.size(); at < size; at += expander->batch()) {
    job.Poll();
    Expansion found;
    found.Reset(words);
    found.wants_outcomes = true;
    RETURN_IF_ERROR(
        expander->Expand(states.Keys(at, std::min(expander->batch(), size - at), buffer), found));
    const double* numbers = found.outcome_numbers.data();
    for (const Expansion::Outcome& outcome : found.outcomes) {
      const int32_t state = *states.Find(numbers);
      const int32_t next = states.Find(numbers + words).value_or(state);
      numbers += 2 * words;
      transitions.push_back({state, outcome.action, outcome.ends ? ~next : next,
                             static_cast<uint32_t>(transitions.size()), outcome.weight, *numbers});
      for (size_t r = 1; r < rewards; ++r) columns.rewards[r].push_back(numbers[r]);
      numbers += rewards;
    }
  }
  return WithTransitions(model, transitions, columns);
}

}  // namespace markval::rules
