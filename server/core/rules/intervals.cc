#include "server/core/rules/intervals.h"

#include <algorithm>

#include "server/core/base/memory.h"
#include "server/core/model/transition_columns.h"
#include "server/core/rules/expansion.h"

namespace markval::rules {
namespace {

// The weight that `rules` give each transition, in the order of the model's.
absl::StatusOr<Array<double>> Weights(const Rules& rules, const Model& model,
                                      View<size_t> first_of_pair, Job& job) {
  const Dynamics& dynamics = model.dynamics;
  const Valuations& states = *model.spaces->states.valuations();
  const size_t words = states.variables.words();
  Array<double> weights(first_of_pair.back(), 0);
  const size_t grain = 1 + states.size() / (4 * job.pool().size());
  std::vector<absl::Status> statuses(states.size() / grain + 1);
  const auto fill = [&](size_t begin, size_t end) -> absl::Status {
    ASSIGN_OR_RETURN(const auto expander, MakeExpander(rules));
    Expansion found;
    found.normalises = false;
    Array<double> buffer;
    for (size_t at = begin; at < end; at += expander->batch()) {
      job.Poll();
      found.Reset(words);
      RETURN_IF_ERROR(
          expander->Expand(states.Keys(at, std::min(expander->batch(), end - at), buffer), found));
      for (size_t pair = dynamics.first_pair[at]; const Expansion::Pair& own : found.pairs) {
        const View<int32_t> successors = dynamics.successors(pair);
        for (size_t entry = found.rows.begin[own.row]; entry < found.rows.begin[own.row + 1];
             ++entry) {
          const auto next = std::ranges::lower_bound(
              successors, states.Find(&found.rows.key[entry * words]).value_or(INT32_MAX));
          if (next == successors.end() || states.Find(&found.rows.key[entry * words]) != *next)
            return Error(kBadModel, "an interval ends at 0, and begins above it");
          weights[first_of_pair[pair] + (next - successors.begin())] = found.rows.weight[entry];
        }
        ++pair;
      }
    }
    return absl::OkStatus();
  };
  job.For(states.size(), grain,
          [&](size_t begin, size_t end) { statuses[begin / grain] = fill(begin, end); });
  for (const absl::Status& status : statuses) RETURN_IF_ERROR(status);
  return weights;
}

}  // namespace

absl::Status AddIntervals(const Rules& rules, Model& model, Job& job) {
  if (rules.rates) return Error(kBadModel, "intervals do not go with rates");
  RETURN_IF_ERROR(
      ReserveMemory("the intervals", 120.0 * static_cast<double>(model.dynamics.transitions)));
  Array<Transition> transitions;
  Array<size_t> first_of_pair = {0};
  ForEachPair(model, model.PayoffOf(0), [&](uint32_t pair, const PairOutcomes& outcomes) {
    for (int64_t i = 0; i < outcomes.size(); ++i) transitions.emplace_back(outcomes[i]).row = pair;
    first_of_pair.push_back(transitions.size());
  });
  Rules lowest = rules;
  for (Commands::Command& command : std::get<Commands>(lowest.moves).list) {
    for (Commands::Branch& branch : command.branches) branch.weight = branch.low;
  }
  TransitionColumns columns;
  ASSIGN_OR_RETURN(columns.low, Weights(lowest, model, first_of_pair, job));
  ASSIGN_OR_RETURN(columns.high, Weights(rules, model, first_of_pair, job));
  ASSIGN_OR_RETURN(Model made, WithTransitions(model, transitions, columns));
  made.named_rewards = std::move(model.named_rewards);
  model = std::move(made);
  return absl::OkStatus();
}

}  // namespace markval::rules
