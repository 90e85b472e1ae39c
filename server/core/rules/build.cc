#include "server/core/rules/build.h"

#include <algorithm>

#include "server/core/model/builder.h"
#include "server/core/model/rates.h"
#include "server/core/model/shifts.h"
#include "server/core/rules/conditions.h"
#include "server/core/rules/intervals.h"

namespace markval::rules {
namespace {

Labels ActionsOf(const Step& step) {
  if (step.actions.size() == 0) return Labels(1);
  return Labels(std::make_shared<const Valuations>(step.actions));
}

// Where a state has several choices with one action, the later ones are called `name#2` and so on.
Labels NameChoices(const Commands& commands, const Dynamics& dynamics, Array<int32_t>& action,
                   Job& job) {
  if (!commands.chooses) return Labels(1);
  std::vector<int32_t> first(commands.actions.size() + 2, 0);  // At first, the most in a state.
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    int32_t repeats = 0;
    for (const uint32_t pair : dynamics.pairs(state)) {
      repeats = repeats > 0 && action[pair] == action[pair - 1] ? repeats + 1 : 1;
      first[action[pair] + 1] = std::max(first[action[pair] + 1], repeats);
    }
  }
  Labels labels;
  for (size_t a = 0; a <= commands.actions.size(); ++a) {
    const std::string name = a < commands.actions.size() ? commands.actions[a] : "(stay)";
    for (int32_t i = 1; i <= first[a + 1]; ++i)
      labels.Intern(i == 1 ? name : fmt::format("{}#{}", name, i));
    first[a + 1] += first[a];
  }
  numeric::ForEach(dynamics.states(), job, [&](size_t state) {
    for (int32_t previous = -1; const uint32_t pair : dynamics.pairs(state))
      previous = action[pair] = std::max(first[action[pair]], previous + 1);
  });
  return labels;
}

std::vector<NamedReward> Named(const Rules& rules, std::vector<Array<double>> of_pair,
                               const Model& model, Job& job) {
  std::vector<NamedReward> named;
  std::vector<NodeId> flows;
  for (size_t r = 0; r < of_pair.size(); ++r) {
    const NodeId flow = rules.rewards[r].flow;
    flows.push_back(rules.graph.Uses(flow, Op::kAction) ? kNone : flow);
    named.push_back({rules.rewards[r].name, std::move(of_pair[r]),
                     Array<double>(flows[r] == kNone ? 0 : model.dynamics.states())});
  }
  if (std::ranges::count(flows, kNone) == std::ssize(flows)) return named;
  ForEachRun(rules.graph, rules.parameters, flows, model, job,
             [&](const Evaluator& evaluator, size_t first, size_t count) {
               for (size_t r = 0; r < flows.size(); ++r) {
                 const Column flow = evaluator[flows[r]];
                 for (size_t i = 0; flows[r] != kNone && i < count; ++i)
                   named[r].of_state[first + i] = model.dynamics.terminal(first + i) ? 0 : flow[i];
               }
             });
  return named;
}

void AddSet(const std::string& name, std::vector<int32_t> states, Model& model) {
  model.set_names.push_back(name);
  model.sets.push_back(std::move(states));
}

absl::Status AddLabels(const Rules& rules, Model& model, Job& job) {
  if (rules.labels.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Flags> all,
                   StatesWhere(rules.graph, rules.parameters, rules.labels, model, job));
  for (size_t k = 0; k < all.size(); ++k) {
    std::vector<int32_t> states;
    states.reserve(std::ranges::count(all[k], 1));
    for (int32_t state = 0; state < model.dynamics.states(); ++state) {
      if (all[k][state]) states.push_back(state);
    }
    AddSet(rules.labels[k].name, std::move(states), model);
  }
  return absl::OkStatus();
}

// They do not if few rows repeat, or if the rows written out are smaller than the shifts.
bool ShiftsPay(const Dynamics& dynamics, Job& job) {
  constexpr double kShiftsToAnEntry = 3;  // In bytes.
  if (2 * dynamics.rows.column.size() > dynamics.transitions)
    return std::cmp_greater(dynamics.transitions, limits().transitions);
  const double entries = UnshiftedEntries(dynamics, job);
  return kShiftsToAnEntry * entries > static_cast<double>(dynamics.pair_count()) ||
         2 * entries > static_cast<double>(limits().transitions);
}

// Returns the states that it starts in.
std::vector<int32_t> AddStart(View<double> keys, const Valuations& states, Model& model) {
  std::vector<int32_t> starts;
  for (size_t at = 0; at < keys.size(); at += states.variables.words()) {
    if (const std::optional<int32_t> state = states.Find(&keys[at])) starts.push_back(*state);
  }
  if (!keys.empty()) model.start.assign(states.size(), 0);
  for (const int32_t state : starts)
    model.start[state] =
        static_cast<double>(states.variables.words()) / static_cast<double>(keys.size());
  return starts;
}

}  // namespace

absl::StatusOr<Model> Build(const Rules& rules, Job& job, const Watcher& watcher,
                            std::optional<StateRange> own) {
  ASSIGN_OR_RETURN(const Array<double> starts, StartKeys(rules, job));
  ASSIGN_OR_RETURN(Explored found, Explore(rules, starts, own, watcher, job));
  Model model{.dynamics = std::move(found.dynamics),
              .action = std::move(found.action),
              .endings = std::move(found.endings),
              .overruns = found.overruns};
  Dynamics& dynamics = model.dynamics;
  if (dynamics.pair_count() == 0 && !own)
    return Error(kBadModel, "no action is allowed in any state");
  if (rules.rates) model.uniform_rate = Uniformise(dynamics);
  for (double& chance : model.endings.value) chance /= rules.rates ? model.uniform_rate : 1;
  if (dynamics.shifted() && !ShiftsPay(dynamics, job)) {
    ASSIGN_OR_RETURN(dynamics, Unshifted(dynamics, job));
  }

  const auto states = std::make_shared<const Valuations>(std::move(found.states));
  const Commands* const commands = std::get_if<Commands>(&rules.moves);
  model.spaces = std::make_shared<const Spaces>(
      Labels(states), commands != nullptr ? NameChoices(*commands, dynamics, model.action, job)
                                          : ActionsOf(std::get<Step>(rules.moves)));
  std::vector<int32_t> initial = AddStart(starts, *states, model);
  if (!found.deadlocks.empty()) {
    model.notes.push_back(
        fmt::format("states with no enabled command, which stay where they are: {}, such as {}",
                    found.deadlocks.size(), model.spaces->states[found.deadlocks[0]]));
  }
  if (commands != nullptr) {
    AddSet("init", std::move(initial), model);
    AddSet("deadlock", std::move(found.deadlocks), model);
  }
  RETURN_IF_ERROR(AddLabels(rules, model, job));
  NoteTerminalStates(model);

  model.named_rewards = Named(rules, std::move(found.rewards), model, job);
  if (rules.rewards.empty()) {
    model.reward.assign(dynamics.pair_count(), 0);
    model.no_rewards = "the question needs rewards, and the model has none";
  } else {
    model.reward = std::exchange(model.named_rewards[0].of_pair, {});
  }
  if (commands != nullptr && commands->intervals) RETURN_IF_ERROR(AddIntervals(rules, model, job));
  return model;
}

Box BoxOf(const Variables& variables) {
  Box box;
  for (const Variable& variable : variables.list()) {
    const std::vector<double>& values = variable.values;
    const double low = values.empty() ? variable.Value(0) : std::ranges::min(values);
    const double high =
        values.empty() ? variable.Value(variable.size - 1) : std::ranges::max(values);
    box.low.push_back(low);
    box.high.push_back(high > low ? high : low + std::max(1.0, std::abs(low)));
  }
  return box;
}

absl::StatusOr<Model> Outline(const Rules& rules, Job& job) {
  RETURN_IF_ERROR(StartKeys(rules, job).status());
  Spaces spaces;
  const Step* const step = std::get_if<Step>(&rules.moves);
  spaces.actions = step != nullptr ? ActionsOf(*step) : Labels(1);
  spaces.box = BoxOf(rules.states);
  Model model{.spaces = std::make_shared<const Spaces>(std::move(spaces)),
              .uniform_rate = rules.rates ? 1.0 : 0.0};
  for (const Reward& reward : rules.rewards) model.named_rewards.push_back({reward.name});
  return model;
}

bool SameStructure(const Rules& before, const Rules& after) {
  if (before.states.list() != after.states.list() || before.start != after.start ||
      before.parameters.size() != after.parameters.size())
    return false;
  const Flags needed = after.graph.Needed(after.Structure());
  for (NodeId id = 0; after.graph.Has(id); ++id) {
    const Node& node = after.graph[id];
    if (needed[id] && node.op == Op::kParameter &&
        before.parameters[node.a] != after.parameters[node.a])
      return false;
  }
  return true;
}

absl::StatusOr<std::vector<NamedReward>> BuildRewards(const Rules& rules, const Model& model,
                                                      Job& job) {
  const auto states = model.spaces->states.valuations();
  if (!states || states->variables.list() != rules.states.list())
    return Error(kDamaged, "the model's rules do not give its states");
  ASSIGN_OR_RETURN(std::vector<Array<double>> of_pair, ExploreRewards(rules, model, job));
  return Named(rules, std::move(of_pair), model, job);
}

}  // namespace markval::rules
