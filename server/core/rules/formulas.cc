#include "server/core/rules/formulas.h"

#include <cmath>

#include "server/core/rules/conditions.h"
#include "server/core/rules/expansion.h"

namespace markval::rules {
namespace {

constexpr size_t kLanes = 256;

absl::Status NoVariables() {
  return Error(kBadOption, "a formula needs a model whose states and actions have variables");
}

}  // namespace

absl::Status Formulas::Check(size_t count, size_t states, size_t parameters) const {
  RETURN_IF_ERROR(graph.CheckInputs(parameters, states, 0, 0));
  if (results.size() == count &&
      std::ranges::all_of(results, [&](NodeId id) { return graph.Has(id); }))
    return absl::OkStatus();
  return Error(kBadOption, "there are {} formulas; there must be {}, each a node of the graph",
               results.size(), count);
}

absl::StatusOr<Flags> StatesWhere(const Formulas& formulas, const Parameters& parameters,
                                  const Model& model, Job& job) {
  const auto states = model.spaces->states.valuations();
  if (!states) return NoVariables();
  RETURN_IF_ERROR(formulas.Check(1, states->variables.size(), parameters.size()));
  ASSIGN_OR_RETURN(auto all, StatesWhere(formulas.graph, parameters,
                                         {{"target", formulas.results[0]}}, model, job));
  return std::move(all[0]);
}

absl::StatusOr<FormulaPolicy> FormulaPolicy::Create(Formulas formulas, const Parameters& parameters,
                                                    const Variables& states,
                                                    const Labels& actions) {
  if (!actions.valuations()) return NoVariables();
  RETURN_IF_ERROR(
      formulas.Check(actions.valuations()->variables.size(), states.size(), parameters.size()));
  return FormulaPolicy(states, actions.valuations(), std::move(formulas), parameters);
}

FormulaPolicy::FormulaPolicy(const Variables& states, std::shared_ptr<const Valuations> actions,
                             Formulas formulas, const Parameters& parameters)
    : states_(&states), actions_(std::move(actions)), formulas_(std::move(formulas)) {
  Graph& graph = formulas_.graph;
  const Variables& variables = actions_->variables;
  std::vector<NodeId> roots = formulas_.results;
  for (size_t i = 0; i < variables.size(); ++i) {
    roots.push_back(graph.IndexIn(variables[i], roots[i]));
    action_ = graph.Sum(
        action_, graph.Apply(Op::kMultiply, roots.back(), graph.Number(variables.place(i).stride)));
  }
  formulas_.results = roots;  // The values, and then their indices.
  roots.push_back(action_);
  evaluator_.emplace(graph, parameters, Evaluator::Keyed{states_}, roots, kLanes);
}

absl::Status FormulaPolicy::Act(View<double> keys, std::vector<Choice>& choices) {
  const size_t words = states_->words();
  const Variables& variables = actions_->variables;
  Evaluator& found = *evaluator_;
  for (size_t at = 0; at < keys.size(); at += kLanes * words) {
    const size_t count = std::min(kLanes, (keys.size() - at) / words);
    found.SetKeys(Op::kState, keys.subspan(at, count * words), words);
    found.Run(count);
    for (size_t lane = 0; lane < count; ++lane) {
      for (size_t i = 0; std::isnan(found[action_][lane]); ++i) {
        if (!std::isnan(found[formulas_.results[variables.size() + i]][lane])) continue;
        return Error(kBadPolicy, "in the state {}: the policy's {} is {}; it must be {}",
                     states_->Label(&keys[at + lane * words]), variables[i].name,
                     Described(found[formulas_.results[i]][lane]), variables[i].Range());
      }
      choices.push_back({static_cast<int32_t>(found[action_][lane]), 1});
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Policy> TableOf(const Formulas& formulas, const Parameters& parameters,
                               const Model& model, Job& job) {
  const auto states = model.spaces->states.valuations();
  if (!states) return NoVariables();
  ASSIGN_OR_RETURN(
      FormulaPolicy rule,
      FormulaPolicy::Create(formulas, parameters, states->variables, model.spaces->actions));
  Policy policy{.spaces = model.spaces};
  Array<double> keys;
  Array<double> buffer;
  for (int32_t state = 0; state < model.spaces->states.size(); ++state) {
    job.PollAt(state);
    if (model.built() && model.dynamics.terminal(state)) continue;
    Append(keys, states->Keys(state, 1, buffer));
    policy.entries.push_back({state, 0, 1});
  }
  std::vector<Choice> choices;
  RETURN_IF_ERROR(rule.Act(keys, choices));
  for (size_t i = 0; i < choices.size(); ++i) policy.entries[i].action = choices[i].action;
  return policy;
}

}  // namespace markval::rules
