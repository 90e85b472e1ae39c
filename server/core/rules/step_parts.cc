#include "server/core/rules/step_parts.h"

#include <cmath>

#include "server/core/rules/evaluator.h"
#include "server/core/rules/expansion.h"

namespace markval::rules {
namespace {

std::vector<Terms> SplitSums(Graph& graph) {
  std::vector<Terms> all(graph.size());
  for (NodeId id = 0; id < std::ssize(all); ++id) {
    const Node node = graph[id];
    const size_t kind = !graph.Uses(id, Op::kEvent) ? 0 : graph.Uses(id, Op::kAction) ? 2 : 1;
    const auto is_factor = [&](NodeId x) {
      return !graph.Uses(x, Op::kEvent) && !graph.Uses(x, Op::kAction);
    };
    const bool scales_a = (node.op == Op::kMultiply || node.op == Op::kDivide) && is_factor(node.b);
    const bool scales_b = node.op == Op::kMultiply && is_factor(node.a);
    Terms& terms = all[id] = {kNone, kNone, kNone};
    if (kind < 2 || !(node.op == Op::kAdd || node.op == Op::kSubtract || scales_a || scales_b)) {
      terms[kind] = id;
      continue;
    }
    for (size_t k = 0; k < terms.size(); ++k) {
      const NodeId a = all[node.a][k];
      const NodeId b = all[node.b][k];
      if (scales_a || scales_b) {
        const NodeId term = scales_a ? a : b;
        terms[k] = term == kNone ? kNone : graph.Apply(node.op, term, scales_a ? node.b : node.a);
      } else if (node.op == Op::kAdd || b == kNone) {
        terms[k] = graph.Sum(a, b);
      } else {
        terms[k] = graph.Apply(Op::kSubtract, a == kNone ? graph.Number(0) : a, b);
      }
    }
  }
  return all;
}

}  // namespace

std::vector<std::pair<NodeId, NodeId>> KeyChanges(const Rules& rules, Graph& graph) {
  std::vector<std::pair<NodeId, NodeId>> changes(rules.states.words(), {kNone, kNone});
  for (const auto [index, value] : std::get<Step>(rules.moves).updates) {
    const Variable& variable = rules.states[index];
    const auto [word, stride] = rules.states.place(index);
    const NodeId from = graph.IndexIn(variable, graph.Input(Op::kState, index));
    const NodeId steps = graph.Apply(Op::kSubtract, graph.IndexIn(variable, value), from);
    NodeId& change = graph.Uses(value, Op::kEvent) ? changes[word].second : changes[word].first;
    change = graph.Sum(change, graph.Apply(Op::kMultiply, steps, graph.Number(stride)));
  }
  return changes;
}

std::vector<Terms> RewardTerms(const Rules& rules, Graph& graph) {
  const std::vector<Terms> all = SplitSums(graph);
  std::vector<Terms> terms;
  terms.reserve(rules.rewards.size());
  for (const Reward& reward : rules.rewards)
    terms.push_back(reward.earned[0] == kNone ? Terms{kNone, kNone, kNone} : all[reward.earned[0]]);
  return terms;
}

absl::Status StepError(const Rules& rules, const double* state, const double* action,
                       const double* event, const std::string& fault) {
  const Step& step = std::get<Step>(rules.moves);
  std::string place = "in the state " + rules.states.Label(state);
  if (action != nullptr && step.actions.size() > 0)
    place += ", with the action " + step.actions.Label(action);
  if (event != nullptr && step.events.size() > 0)
    place += ", at the event " + step.events.Label(event);
  return Error(kBadModel, "{}: {}", place, fault);
}

std::string NextStateFault(const Rules& rules, const double* state, const double* action,
                           const double* event) {
  const Step& step = std::get<Step>(rules.moves);
  std::array<Array<double>, 3> points;
  rules.states.AppendPoint(state, points[0]);
  step.actions.AppendPoint(action, points[1]);
  step.events.AppendPoint(event, points[2]);
  Graph graph = rules.graph;
  const auto value_of = [&](NodeId node) {
    return ValueOf(graph, rules.parameters, node, points[0], points[1], points[2]);
  };
  for (const auto [index, value] : step.updates) {
    const Variable& variable = rules.states[index];
    if (!std::isnan(value_of(graph.IndexIn(variable, value)))) continue;
    return fmt::format("{} becomes {}; it must be {}", variable.name, Described(value_of(value)),
                       variable.Range());
  }
  return "whether the episode ends is " + Described(NAN);
}

std::string ChancesFault(const Rules& rules, size_t event, View<double> chances) {
  const std::string& name = std::get<Step>(rules.moves).events[event].name;
  double total = 0;
  for (const double& chance : chances) {
    if (!IsWeight(rules.rates, chance))
      return fmt::format("for {}={}, {}", name, &chance - chances.data(),
                         WeightFault(rules.rates, chance));
    total += chance;
  }
  if (rules.rates || std::abs(total - 1) <= kSumTolerance) return "";
  return fmt::format("the chances of {} sum to {:.10g}; they must sum to 1{}", name, total,
                     total < 1 ? ", so if a tail is cut off, add it to the last value" : "");
}

}  // namespace markval::rules
