#include "server/core/criteria/robust.h"

#include "server/core/bellman/robust_operator.h"
#include "server/core/criteria/discounted.h"
#include "server/core/criteria/game.h"

namespace markval::criteria {
namespace {

Array<double> Signed(View<double> numbers, double sign) {
  Array<double> scaled(numbers.size());
  std::ranges::transform(numbers, scaled.begin(), [=](double x) { return 0 + sign * x; });
  return scaled;
}

// The best case is a maximum over policies, for which Newton's steps are policy iteration. In the
// worst case they can circle (van der Wal 1978). The policy is then held while nature's reply to it
// is found, and improved only after that, which cannot (Hoffman and Karp 1966).
RobustSolution WithDiscount(const Model& model, const Query& query, const bellman::Sets& sets,
                            View<double> weights, double sign, engine::Monitor& monitor) {
  const double gamma = std::get<Discounted>(query.criterion).gamma;
  const bool optimistic = query.uncertainty->optimistic;
  const Array<double> reward = Signed(query.payoff(model).of_pair, sign);
  bellman::RobustOperator bellman({model.dynamics, reward, weights}, sets, optimistic,
                                  monitor.job());
  RobustSolution found{
      SolveDiscounted(bellman, gamma, monitor, Signed(query.initial_values, sign))};
  Solution& solution = found.solution;
  if (solution.stop_reason == engine::StopReason::kStalled && weights.empty() && !optimistic) {
    Array<double> v = solution.values;
    Array<double> unused(v.size());
    for (bool rising = true; rising && !monitor.OutOfTime();) {
      Array<double> held(reward.size(), 0);
      for (const int32_t pair : bellman.choice()) {
        if (pair >= 0) held[pair] = 1;
      }
      bellman::RobustOperator reply({model.dynamics, reward, held}, sets, optimistic,
                                    monitor.job());
      Solution part = SolveDiscounted(reply, gamma, monitor, std::move(v));
      v = std::move(part.values);
      const bellman::Residual residual = bellman.Apply(gamma, v, unused, 0);
      rising = residual.high > 2 * part.error_bound + residual.rounding;
    }
    solution = SolveDiscounted(bellman, gamma, monitor, std::move(v));
  }
  if (query.uncertainty->adversary) found.chances = bellman.Respond(gamma, solution.values);
  found.anywhere = bellman.anywhere();
  return found;
}

}  // namespace

bellman::Sets SetsFor(const Stage& stage, const Query& query, double sign) {
  bellman::Sets sets(*stage.model, stage.payoff, sign, *query.uncertainty);
  const auto* const reach = std::get_if<Reach>(&query.criterion);
  const auto* const until = std::get_if<RewardUntil>(&query.criterion);
  for (size_t i = 0; i < sets.next.size(); ++i) {
    const int32_t ended = ~sets.next[i];
    if (reach != nullptr) sets.reward[i] = ended >= 0 && reach->target[ended] ? sign : 0;
    if (until != nullptr && ended >= 0 && !until->target[ended]) sets.reward[i] = sign * HUGE_VAL;
  }
  return sets;
}

absl::StatusOr<Solution> SolveRobust(const Model& model, const Query& query, View<double> weights,
                                     double sign, engine::Monitor& monitor) {
  const bellman::Sets sets = SetsFor({&model, query.payoff(model)}, query, sign);
  const auto* const discounted = std::get_if<Discounted>(&query.criterion);
  const auto* const reach = std::get_if<Reach>(&query.criterion);
  TotalRules rules;
  Flags stops;
  Flags missed;
  if (reach != nullptr) {
    stops = reach->target;
    missed = reach->avoided;
    for (size_t s = 0; s < missed.size(); ++s) stops[s] |= missed[s] &= stops[s] ^ 1;
    rules = {stops, sign, Endless::kItsRewards, TotalRules::Accuracy::kRelativeToNeighbours,
             missed};
  } else if (const auto* const until = std::get_if<RewardUntil>(&query.criterion)) {
    rules = {until->target, 0, sign > 0 ? Endless::kInfinity : Endless::kMinusInfinity};
  }
  ASSIGN_OR_RETURN(
      RobustSolution found,
      discounted != nullptr && discounted->gamma < 1
          ? WithDiscount(model, query, sets, weights, sign, monitor)
          : SolveGame(model, sets, weights, rules, query.uncertainty->optimistic, monitor));
  for (size_t s = 0; reach != nullptr && s < stops.size(); ++s)
    found.solution.values[s] = sign * std::clamp(sign * found.solution.values[s], 0.0, 1.0);
  if (query.uncertainty->adversary) {
    found.solution.adversary = bellman::Sets(model, query.payoff(model), sign, *query.uncertainty)
                                   .Transitions(model, found.chances, found.anywhere, sign);
  }
  return std::move(found.solution);
}

}  // namespace markval::criteria
