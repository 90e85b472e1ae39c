#include "server/core/rules/rules.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "server/core/base/limits.h"
#include "server/core/model/exchange.h"

namespace markval::rules {
namespace {

template <typename Named>
absl::Status CheckNames(const char* kind, const std::vector<Named>& all) {
  std::set<std::string_view> names;
  for (const Named& one : all) {
    if (one.name.size() > kMaxLabelBytes || !names.insert(one.name).second)
      return Error(kBadModel, "the {} {} is given twice, or its name is too long", kind,
                   Quote(one.name));
  }
  return absl::OkStatus();
}

absl::Status CheckFinite(const Parameter& parameter) {
  if (std::isfinite(parameter.value)) return absl::OkStatus();
  return Error(kBadOption, "the parameter {} is {}; it must be finite", Quote(parameter.name),
               parameter.value);
}

// Refuses an expression that is not in the graph, or that uses events where it may not.
absl::Status CheckNode(const Graph& graph, std::string_view role, NodeId id, bool may_use_events) {
  if (id != kNone && !graph.Has(id))
    return Error(kBadModel, "{} is node {}, and there are {}", role, id, graph.size());
  if (may_use_events || !graph.Uses(id, Op::kEvent)) return absl::OkStatus();
  return Error(kBadModel,
               "{} depends on an event; it may use only the state, action and parameters", role);
}

absl::Status CheckStep(const Rules& rules, const Step& step) {
  const Graph& graph = rules.graph;
  RETURN_IF_ERROR(graph.CheckInputs(rules.parameters.size(), rules.states.size(),
                                    step.actions.size(), step.events.size()));
  if (step.actions.combinations() > kMaxActions)
    return Error(kOverLimit, "there are {:.4g} actions; the limit is {}",
                 step.actions.combinations(), kMaxActions);
  for (const Variable& action : step.actions.list()) {
    if (rules.states.Find(action.name))
      return Error(kBadModel, "{} is the name of a state variable and of an action variable",
                   Quote(action.name));
  }
  if (rules.rates && step.events.size() != 1)
    return Error(
        kBadModel,
        "there are {} events; a model with rates needs one, whose values are the kinds of jump",
        step.events.size());
  if (step.chances.size() != step.events.size())
    return Error(kBadModel, "each event needs chances");
  for (size_t k = 0; k < step.chances.size(); ++k) {
    if (step.events[k] != Variable{step.events[k].name, 0, std::ssize(step.chances[k])})
      return Error(kBadModel, "each value of an event needs a chance");
    for (const NodeId chance : step.chances[k])
      RETURN_IF_ERROR(CheckNode(graph, "a chance", chance, false));
  }
  std::set<int32_t> updated;
  for (const auto [variable, value] : step.updates) {
    if (static_cast<size_t>(variable) >= rules.states.size() || !updated.insert(variable).second ||
        !graph.Has(value))
      return Error(kBadModel, "each update needs a state variable of its own, and a node");
  }
  RETURN_IF_ERROR(CheckNode(graph, "allowed", step.allowed, false));
  return CheckNode(graph, "ends", step.ends, true);
}

}  // namespace

absl::Status Rules::Check() const {
  if (states.size() == 0) return Error(kBadModel, "there are no state variables");
  RETURN_IF_ERROR(CheckStep(*this, std::get<Step>(moves)));
  RETURN_IF_ERROR(CheckNames("parameter", parameters));
  for (const Parameter& parameter : parameters) RETURN_IF_ERROR(CheckFinite(parameter));
  if (rewards.size() > kMaxRewards)
    return Error(kOverLimit, "there are {} rewards; the limit is {}", rewards.size(), kMaxRewards);
  RETURN_IF_ERROR(CheckNames("reward", rewards));
  for (const Reward& reward : rewards) {
    if (reward.earned.size() != 1) return Error(kBadModel, "a reward is malformed");
    RETURN_IF_ERROR(CheckNode(graph, "a reward", reward.earned[0], true));
    RETURN_IF_ERROR(CheckNode(graph, "flow", reward.flow, false));
    if (!rates && reward.flow != kNone)
      return Error(kBadModel, "flow is paid for each unit of time, so it needs a model with rates");
  }
  if (!start.empty() && start.size() != states.size())
    return Error(kBadModel, "start has {} values, for {} state variables", start.size(),
                 states.size());
  if (reachable && start.empty()) return Error(kBadModel, "reachable needs a start");
  return absl::OkStatus();
}

void Exchange(Archive& archive, Reward& reward) {
  archive("name", reward.name);
  archive("flow", reward.flow);
  archive("earned", reward.earned);
}

void Rules::Exchange(Archive& archive) {
  Step& step = std::get<Step>(moves);
  archive("graph", graph);
  archive("parameters", parameters);
  archive("states", states);
  archive("actions", step.actions);
  archive("events", step.events);
  archive("chances", step.chances);
  archive("updates", step.updates);
  archive("allowed", step.allowed);
  archive("ends", step.ends);
  archive("rewards", rewards);
  archive("start", start);
  archive("rates", rates);
  archive("reachable", reachable);
  if (archive.loading()) archive.Require(Check());
}

std::vector<NodeId> Rules::Structure() const {
  std::vector<NodeId> nodes = {initial};
  for (const Label& label : labels) nodes.push_back(label.holds);
  const auto add = [&](const std::vector<Update>& updates) {
    for (const Update& update : updates) nodes.push_back(update.value);
  };
  if (const Step* const step = std::get_if<Step>(&moves)) {
    nodes.insert(nodes.end(), {step->allowed, step->ends});
    for (const auto& chances : step->chances)
      nodes.insert(nodes.end(), chances.begin(), chances.end());
    add(step->updates);
    return nodes;
  }
  for (const Commands::Command& command : std::get<Commands>(moves).list) {
    nodes.push_back(command.guard);
    for (const Commands::Branch& branch : command.branches) {
      nodes.insert(nodes.end(), {branch.weight, branch.low});
      add(branch.updates);
    }
  }
  return nodes;
}

absl::Status Assign(const Parameters& given, Parameters& parameters) {
  for (const Parameter& one : given) {
    RETURN_IF_ERROR(CheckFinite(one));
    const auto own = std::ranges::find(parameters, one.name, &Parameter::name);
    if (own != parameters.end()) {
      own->value = one.value;
      continue;
    }
    std::vector<std::string> names;
    for (const Parameter& parameter : parameters) names.push_back(parameter.name);
    return Error(kBadOption, "the model has no parameter {}{}", Quote(one.name),
                 Known("parameters", names));
  }
  return absl::OkStatus();
}

std::string Known(std::string_view kind, const std::vector<std::string>& names) {
  constexpr size_t kShown = 20;
  if (names.empty()) return fmt::format("; there are no {}", kind);
  std::string text = fmt::format("; the {} are ", kind);
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i)
    text += (i > 0 ? ", " : "") + Quote(names[i]);
  return names.size() > kShown ? text + " and more" : text;
}

}  // namespace markval::rules
