#include "server/core/question/definition.h"

#include <algorithm>
#include <utility>

#include "server/core/model/look_alikes.h"
#include "server/core/prism/program.h"
#include "server/core/prism/property.h"

namespace markval::question {
namespace {

// Those of `base`, with `others` in their place or added.
Parameters Merged(Parameters base, const Parameters& others) {
  for (const Parameter& other : others) {
    const auto own = std::ranges::find(base, other.name, &Parameter::name);
    if (own == base.end()) {
      base.push_back(other);
    } else {
      own->value = other.value;
    }
  }
  return base;
}

// Refuses a parameter that nothing in the definition has, and a malformed file of properties.
absl::Status CheckParameters(const Definition& definition, const Parameters& parameters) {
  Parameters of_rules;
  if (!definition.rules.empty()) {
    ASSIGN_OR_RETURN(const rules::Rules rules, RulesOf(definition, {}));
    of_rules = rules.parameters;
  }
  return prism::CheckConstants(definition, parameters, of_rules);
}

absl::Status StartIn(const std::string& label, Model& model) {
  RETURN_IF_ERROR(CheckBuilt(model));
  ASSIGN_OR_RETURN(const int32_t state, FindState("start", label, model.spaces->states));
  model.start.assign(model.dynamics.states(), 0);
  model.start[state] = 1;
  return absl::OkStatus();
}

absl::Status Complete(Definition definition, Model& model) {
  if (!definition.start.empty()) RETURN_IF_ERROR(StartIn(definition.start, model));
  model.definition = std::move(definition);
  return absl::OkStatus();
}

// A variant, with the `model` that has been built for its parameters.
absl::StatusOr<Variant> Rebuilt(const Variant& variant, Model model) {
  RETURN_IF_ERROR(Complete(variant.model->definition, model));
  model.definition.parameters = variant.parameters;
  model.gamma = variant.model->gamma;
  model.costs = variant.model->costs;
  return Variant{std::make_shared<const Model>(std::move(model)), {}, variant.parameters};
}

}  // namespace

std::vector<std::string> Variant::names() const {
  std::vector<std::string> all(std::max<size_t>(model->named_rewards.size(), 1));
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = model->named_rewards.empty() ? "" : model->named_rewards[i].name;
    if (all[i].empty()) all[i] = i > 0 ? std::to_string(i + 1) : model->costs ? "cost" : "reward";
  }
  return all;
}

absl::StatusOr<rules::Rules> RulesOf(const Definition& definition, const Parameters& parameters) {
  if (definition.rules.empty()) return prism::ReadProgram(definition.program, parameters);
  rules::Rules rules;
  RETURN_IF_ERROR(Archive::Load(definition.rules, rules));
  for (Parameter& own : rules.parameters) {
    const auto given = std::ranges::find(parameters, own.name, &Parameter::name);
    if (given != parameters.end()) own = *given;
  }
  return rules;
}

absl::StatusOr<Model> Define(Definition definition, bool build, Job& job,
                             const rules::Watcher& watcher) {
  definition.parameters = Merged({}, definition.parameters);
  RETURN_IF_ERROR(CheckParameters(definition, definition.parameters));
  ASSIGN_OR_RETURN(const rules::Rules rules, RulesOf(definition, definition.parameters));
  definition.parameters = Merged(rules.parameters, definition.parameters);
  ASSIGN_OR_RETURN(Model model,
                   build ? rules::Build(rules, job, watcher) : rules::Outline(rules, job));
  RETURN_IF_ERROR(Complete(std::move(definition), model));
  return model;
}

absl::Status Attach(Definition definition, Model& model) {
  RETURN_IF_ERROR(CheckParameters(definition, definition.parameters));
  return Complete(std::move(definition), model);
}

absl::StatusOr<Variant> WithParameters(const std::shared_ptr<const Model>& model,
                                       const Parameters& parameters, Job& job,
                                       const rules::Watcher& watcher) {
  const Definition& definition = model->definition;
  Variant variant{model, {}, Merged(definition.parameters, parameters)};
  if (variant.parameters == definition.parameters) return variant;
  RETURN_IF_ERROR(CheckParameters(definition, variant.parameters));
  if (!definition.has_rules() || !model->built()) return variant;
  ASSIGN_OR_RETURN(const rules::Rules before, RulesOf(definition, definition.parameters));
  ASSIGN_OR_RETURN(const rules::Rules after, RulesOf(definition, variant.parameters));
  if (before.parameters == after.parameters) return variant;
  if (rules::SameStructure(before, after)) {
    ASSIGN_OR_RETURN(variant.rewards, rules::BuildRewards(after, *model, job));
    return variant;
  }
  ASSIGN_OR_RETURN(Model other, rules::Build(after, job, watcher));
  return Rebuilt(variant, std::move(other));
}

absl::StatusOr<Variant> BuildFor(const std::string& property, const Variant& unbuilt, Job& job,
                                 const rules::Watcher& watcher) {
  const Model& outline = *unbuilt.model;
  ASSIGN_OR_RETURN(rules::Rules rules, RulesOf(outline.definition, unbuilt.parameters));
  const std::vector<rules::Reward> all = rules.rewards;
  const bool program = outline.definition.rules.empty();
  size_t needed = all.size();
  if (program) {
    ASSIGN_OR_RETURN(const auto reward,
                     prism::StopWhereDecided(property, outline, unbuilt.parameters, rules));
    needed = reward.value_or(needed);
    rules.rewards.clear();
    if (needed < all.size()) rules.rewards = {all[needed]};
  }
  ASSIGN_OR_RETURN(Model model, rules::Build(rules, job, watcher));
  if (program) {  // The other rewards keep only their names.
    std::vector<NamedReward> named;
    named.reserve(all.size());
    for (const rules::Reward& reward : all) named.push_back({reward.name});
    if (needed < all.size()) named[needed] = std::move(model.named_rewards[0]);
    if (needed < all.size() && needed > 0) named[needed].of_pair.swap(model.reward);
    model.named_rewards = std::move(named);
  }
  return Rebuilt(unbuilt, std::move(model));
}

absl::StatusOr<int32_t> FindState(std::string_view what, const std::string& label,
                                  const Labels& states) {
  if (const std::optional<int32_t> state = states.Find(label)) return *state;
  std::string hint = LookAlikeHint(states, label);
  if (const auto spelt = states.valuations()) {
    for (const Variable& variable : spelt->variables.list())
      hint += fmt::format("; {} is {}", variable.name, variable.Range());
    if (!spelt->keys.empty()) hint += "; not every combination is a state";
  }
  if (hint.empty() && states.size() > 0) hint = "; the first is " + Quote(states[0]);
  return Error(kBadOption, "{} is {}, which is not a state{}", what, Quote(label), hint);
}

absl::StatusOr<size_t> FindReward(const Model& model, const std::string& name) {
  if (name.empty()) return 0;
  std::vector<std::string> names;
  for (const NamedReward& reward : model.named_rewards) {
    if (reward.name == name) return &reward - model.named_rewards.data();
    if (!reward.name.empty()) names.push_back(reward.name);
  }
  if (name == (model.costs ? "cost" : "reward")) return 0;
  return Error(kBadOption, "the model has no reward {}{}", Quote(name),
               rules::Known("named rewards", names));
}

}  // namespace markval::question
