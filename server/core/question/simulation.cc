#include "server/core/question/simulation.h"

#include <utility>

#include "server/core/model/simulator.h"
#include "server/core/rules/conditions.h"

namespace markval::question {
namespace {

// The table of what a policy does in a built model.
absl::StatusOr<Policy> Checked(const Policy& policy, const Model& model) {
  ASSIGN_OR_RETURN(const Array<double> weights, PairWeights(policy, model));
  Policy table;
  for (int32_t state = 0; state < model.dynamics.states(); ++state) {
    for (const uint32_t pair : model.dynamics.pairs(state)) {
      if (weights[pair] > 0) table.entries.push_back({state, model.action[pair], weights[pair]});
    }
  }
  return table;
}

}  // namespace

Simulation::Simulation(Variant variant, rules::Rules rules, const Options& options)
    : variant_(std::move(variant)),
      rules_(std::move(rules)),
      max_steps_(options.max_steps),
      points_(options.points),
      actor_(options.actor),
      random_(Scramble(options.seed)) {}

absl::StatusOr<std::unique_ptr<Simulation>> Simulation::Create(Variant variant,
                                                               const Options& options, Job& job) {
  ASSIGN_OR_RETURN(rules::Rules rules, RulesOf(variant.model->definition, variant.parameters));
  const auto* const commands = std::get_if<rules::Commands>(&rules.moves);
  if (commands != nullptr && commands->intervals)
    return Error(kNoAnswer,
                 "the model has intervals in place of probabilities, so it cannot be simulated");
  const auto states = variant.model->spaces->states.valuations();
  if ((variant.model->built() && (!states || states->variables.list() != rules.states.list())) ||
      options.reward >= std::max<size_t>(rules.rewards.size(), 1))
    return Error(kDamaged, "the model's rules do not give its states and rewards");
  std::unique_ptr<Simulation> made(new Simulation(std::move(variant), std::move(rules), options));
  RETURN_IF_ERROR(made->Prepare(options, job));
  return made;
}

absl::Status Simulation::Prepare(const Options& options, Job& job) {
  ASSIGN_OR_RETURN(Array<double> starts, rules::StartKeys(rules_, job));
  if (!model_.definition.start.empty() && model_.built()) {
    Array<double> buffer;
    const auto start = std::ranges::max_element(model_.start) - model_.start.begin();
    starts.clear();
    Append(starts, model_.spaces->states.valuations()->Keys(start, 1, buffer));
  }
  ASSIGN_OR_RETURN(
      episodes_, rules::Episodes::Create(rules_, options.reward, std::move(starts), options.seed));
  if (model_.built()) reward_ = variant_.Reward(options.reward);
  if (options.formulas != nullptr) {
    ASSIGN_OR_RETURN(formulas_,
                     rules::FormulaPolicy::Create(*options.formulas, variant_.parameters,
                                                  rules_.states, model_.spaces->actions));
  }
  if (options.policy == nullptr) return absl::OkStatus();
  const bool table = !options.policy->uniform && !options.policy->rule;
  acts_on_points_ = !table;
  Spaces spaces{Labels(), model_.spaces->actions, rules::BoxOf(rules_.states)};
  if (table && !model_.built())
    return Error(kBadPolicy,
                 "a model that was not built has no table of states; give uniform, a function, or "
                 "a policy saved from a session");
  for (size_t stage = 0; stage < std::max<size_t>(options.policy->stages.size(), 1); ++stage) {
    const Policy own =
        options.policy->stages.empty() ? *options.policy : options.policy->Stage(stage);
    ASSIGN_OR_RETURN(policies_.emplace_back(),
                     table ? Checked(own, model_) : Translate(own, spaces));
  }
  actor_ = [this](const States& states, View<bool> allowed) -> absl::StatusOr<std::vector<Choice>> {
    if (policies_.size() == 1) return Act(policies_[0], states, *model_.spaces, allowed, random_);
    std::vector<Choice> choices;
    for (size_t i = 0; i < states.size(); ++i) {
      ASSIGN_OR_RETURN(const auto own,
                       Act(policies_[ages_[i]], states.Part(i, 1), *model_.spaces, {}, random_));
      choices.push_back(own[0]);
    }
    return choices;
  };
  return absl::OkStatus();
}

absl::Status Simulation::Add(View<double> keys, bool points, StateList& states) const {
  const Variables& variables = rules_.states;
  const auto valuations = points ? nullptr : model_.spaces->states.valuations();
  states.dimension = points ? variables.size() : 0;
  for (size_t at = 0; at < keys.size(); at += variables.words()) {
    if (points) {
      variables.AppendPoint(&keys[at], states.numbers);
      continue;
    }
    const std::optional<int32_t> state = valuations->Find(&keys[at]);
    if (!state) return Error(kDamaged, "the model's rules lead out of its states");
    states.index.push_back(*state);
  }
  return absl::OkStatus();
}

absl::Status Simulation::Choose(View<double> keys, View<bool> allowed,
                                std::vector<Choice>& choices) {
  if (formulas_) return formulas_->Act(keys, choices);
  StateList states;
  RETURN_IF_ERROR(Add(keys, acts_on_points_, states));
  ASSIGN_OR_RETURN(choices, actor_(states.view(), allowed));
  return absl::OkStatus();
}

absl::Status Simulation::Begin(int32_t lane) {
  lanes_.push_back(lane);
  ages_.push_back(0);
  return episodes_->Start(steps_.keys);
}

absl::Status Simulation::Advance(Log& log) {
  RETURN_IF_ERROR(episodes_->Advance(std::bind_front(&Simulation::Choose, this), steps_));
  RETURN_IF_ERROR(Add(steps_.keys, points_, log.state));
  RETURN_IF_ERROR(Add(steps_.next_keys, points_, log.next_state));
  StateList next;
  if (model_.built()) RETURN_IF_ERROR(Add(steps_.next_keys, /*points=*/false, next));
  Append(log.reward, steps_.reward);
  Append(log.holding_time, steps_.holding_time);
  Append(log.lane, lanes_);
  const size_t words = rules_.states.words();
  size_t kept = 0;
  for (size_t i = 0; i < lanes_.size(); ++i) {
    log.action.push_back(steps_.choices[i].action);
    log.probability.push_back(steps_.choices[i].probability);
    const bool over =
        steps_.terminated[i] || (model_.built() && IsOver(model_, reward_, next.index[i]));
    const bool cut = !over && (++ages_[i] == max_steps_ || steps_.truncated[i]);
    log.terminated.push_back(over ? 1 : 0);
    log.truncated.push_back(cut ? 1 : 0);
    if (over || cut) continue;
    std::copy_n(&steps_.next_keys[i * words], words, &steps_.keys[kept * words]);
    lanes_[kept] = lanes_[i];
    ages_[kept++] = ages_[i];
  }
  steps_.keys.resize(kept * words);
  lanes_.resize(kept);
  ages_.resize(kept);
  return absl::OkStatus();
}

}  // namespace markval::question
