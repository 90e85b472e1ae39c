// Each of these is an evaluation of the policy: with another reward, or after it is made simple.

#include "server/core/question/follow_ups.h"

#include <algorithm>
#include <cmath>

#include "server/core/criteria/stages.h"
#include "server/core/model/decision_tree.h"

namespace markval::question {
namespace {

using criteria::Query;
using criteria::Solution;

// The same question about a policy, with no more columns than the values.
Query Bare(Query query, const Plan& plan) {
  query.policy = nullptr;
  query.plan = &plan;
  query.temperature = 0;
  query.initial_values = {};
  std::visit(
      [](auto& criterion) {
        if constexpr (requires { criterion.q; }) criterion.q = false;
        if constexpr (requires { criterion.stages; }) criterion.stages = false;
        if constexpr (requires { criterion.occupancy; }) criterion.occupancy = false;
      },
      query.criterion);
  return query;
}

// Q is linear in the rewards under a fixed policy. The best policy's own change adds nothing, so
// Q's derivative by a reward's weight is that reward's Q (the envelope theorem).
absl::Status AddEachReward(const Posed& posed, const Query& asked, const Plan& plan,
                           Solution& solution, engine::Monitor& monitor) {
  const FollowUps& wanted = posed.follow_ups;
  Query query = Bare(asked, plan);
  bool has_terminal_values = false;
  std::visit(
      [&](auto& criterion) {
        if constexpr (requires { criterion.q; }) criterion.q = wanted.gradient;
        if constexpr (requires { criterion.terminal_values; })
          has_terminal_values = !std::exchange(criterion.terminal_values, {}).empty();
      },
      query.criterion);
  const std::vector<criteria::Total> constrained = std::exchange(solution.totals, {});
  const std::vector<std::string> names = posed.variant.names();
  for (size_t r = 0; r < names.size(); ++r) {
    const auto known = std::ranges::find(constrained, names[r], &criteria::Total::name);
    if (known != constrained.end()) {
      // Of two constraints on one total, at most one has a price.
      solution.totals.push_back(*known);
      for (const criteria::Total& other : constrained) {
        if (other.name == names[r] && other.price > solution.totals.back().price)
          solution.totals.back() = other;
      }
      continue;
    }
    query.reward = posed.variant.Reward(r);
    for (size_t t = 0; t < query.stages.size(); ++t)
      query.stages[t].payoff = posed.stages[t].PayoffOf(r);
    const bool objective = query.reward.data() == asked.reward.data() && !has_terminal_values &&
                           asked.temperature == 0;
    const bool found = objective && !wanted.gradient &&
                       (asked.evaluates() || !posed.variant.model->dynamics.HasChoices());
    query.initial_values =
        objective && StepsOf(query.criterion) == 0 ? View<double>(solution.values) : View<double>();
    ASSIGN_OR_RETURN(Solution part,
                     found ? Solution() : Solve(*posed.variant.model, query, monitor));
    solution.Inherit(part);
    if (wanted.gradient) solution.gradient.push_back({names[r], std::move(part.q)});
    if (!wanted.totals) continue;
    const Solution& own = found ? solution : part;
    if (!own.headline())
      return Error(kNoAnswer, "the total of {} differs from state to state; give the model a start",
                   Quote(names[r]));
    solution.totals.push_back({names[r], *own.headline(), own.headline_error()});
  }
  return absl::OkStatus();
}

absl::Status AddRules(const Model& model, const Query& asked, const Plan& plan, Solution& solution,
                      engine::Monitor& monitor) {
  DecisionTree tree = FitTree(model, plan.Likeliest(model), monitor.job());
  if (tree.substitutes)
    solution.notes.emplace_back(
        "where a rule's action is not available, the nearest in order takes its place");
  const Plan simple = Plan::OfActions(model, tree.actions, /*staged=*/false);
  criteria::PolicyRules& rules = solution.rules.emplace(std::move(tree.lines), tree.share);
  if (std::ranges::equal(simple.pairs(0), plan.pairs(0))) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Solution whole, Solve(model, Bare(asked, plan), monitor));
  ASSIGN_OR_RETURN(const Solution part, Solve(model, Bare(asked, simple), monitor));
  solution.Inherit(whole);
  solution.Inherit(part);
  const auto loss = [&](double own, double other) {
    return own == other ? 0 : asked.minimize ? other - own : own - other;
  };
  rules.error_bound = whole.error_bound + part.error_bound;
  rules.loss = -HUGE_VAL;
  const auto column = whole.gains.empty() ? &Solution::values : &Solution::gains;
  for (int32_t s = 0; s < model.dynamics.states(); ++s)
    rules.loss = std::max(rules.loss, loss((whole.*column)[s], (part.*column)[s]));
  if (whole.headline() && part.headline()) rules.loss = loss(*whole.headline(), *part.headline());
  return absl::OkStatus();
}

}  // namespace

Plan PlanOf(const Model& model, const Solution& solution) {
  const bool staged = std::ssize(solution.policy) > model.dynamics.states();
  return solution.chances.empty() ? Plan::OfActions(model, solution.policy, staged)
                                  : Plan::OfChances(model, solution.chances, staged);
}

absl::Status FollowUp(const Posed& posed, const Query& query, Solution& solution,
                      engine::Monitor& monitor) {
  const FollowUps& wanted = posed.follow_ups;
  if (!wanted.any()) return absl::OkStatus();
  const Model& model = *posed.variant.model;
  ASSIGN_OR_RETURN(const Plan plan, query.plan != nullptr     ? *query.plan
                                    : query.policy != nullptr ? Plan::Of(*query.policy, model)
                                                              : PlanOf(model, solution));
  if (wanted.totals || wanted.gradient)
    RETURN_IF_ERROR(AddEachReward(posed, query, plan, solution, monitor));
  if (wanted.trace) AddTrace(model, query, plan, solution, monitor);
  if (wanted.spread)
    RETURN_IF_ERROR(AddSpread(model, Bare(query, plan), *wanted.spread, solution, monitor));
  if (wanted.rules && std::holds_alternative<criteria::ConstrainedQuery>(posed.question))
    solution.notes.emplace_back(
        "the rules draw no lots, so they may break a constraint, and may gain by that");
  if (wanted.rules) RETURN_IF_ERROR(AddRules(model, query, plan, solution, monitor));
  return absl::OkStatus();
}

}  // namespace markval::question
