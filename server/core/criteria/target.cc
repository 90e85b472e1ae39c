#include "server/core/criteria/target.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/bellman/derived.h"
#include "server/core/criteria/horizon.h"
#include "server/core/criteria/total.h"
#include "server/core/model/outcomes.h"

namespace markval::criteria {
namespace {

using bellman::Derived;
using bellman::Problem;

// Calls `visit(pair, probability, hits)` for each transition that ends the episode. It may do so by
// entering the target.
template <typename Visit>
void ForEachEnding(const Model& model, const Flags& target, Job& job, const Visit& visit) {
  const Dynamics& dynamics = model.dynamics;
  if (dynamics.termination.empty()) return;
  numeric::ForEach(dynamics.states(), job, [&](size_t state) {
    for (const uint32_t pair : dynamics.pairs(state)) {
      if (dynamics.ending(pair) == 0) continue;
      const PairOutcomes outcomes(model, static_cast<int32_t>(state), pair);
      for (int64_t i = 0; i < outcomes.size(); ++i) {
        const Transition outcome = outcomes[i];
        if (outcome.terminated()) visit(pair, outcome.probability, target[outcome.reached()] != 0);
      }
    }
  });
}

absl::StatusOr<Solution> TotalOf(const Model& model, const Problem& problem,
                                 const TotalRules& rules, engine::Monitor& monitor) {
  const auto names = [&](int32_t state) { return model.spaces->Name(state); };
  if (problem.control()) return SolveTotal(problem, rules, names, monitor);
  return SolveTotal(bellman::ChainOf(problem, monitor.job()).problem(), rules, names, monitor);
}

// The tolerance is relative, at the start, unless the user gave one. Most models meet that without
// making every small value accurate.
absl::StatusOr<Solution> ReachEver(const Model& model, const Problem& problem, const Flags& target,
                                   double sign, engine::Monitor& monitor) {
  TotalRules rules{target, sign, Endless::kItsRewards, TotalRules::Accuracy::kRelativeToNeighbours};
  const auto accurate = [&](const Solution& solution) {
    return monitor.effort().tolerance || model.start.empty() ||
           StartValue(model.start, solution.errors).value_or(HUGE_VAL) <=
               monitor.Tolerance(0, 0) * sign * *StartValue(model.start, solution.values);
  };
  ASSIGN_OR_RETURN(Solution solution, TotalOf(model, problem, rules, monitor));
  if (!accurate(solution) && !monitor.OutOfTime()) {
    rules.accuracy = TotalRules::Accuracy::kRelative;
    ASSIGN_OR_RETURN(Solution again, TotalOf(model, problem, rules, monitor));
    if (again.error_bound <= std::max(solution.error_bound, monitor.Tolerance(0, 0)))
      solution = std::move(again);
  }
  // The tolerance of a probability never gives way to rounding.
  solution.tolerance = monitor.Tolerance(0, 0);
  if (solution.stop_reason == engine::StopReason::kConverged &&
      (solution.error_bound > solution.tolerance || !accurate(solution))) {
    solution.stop_reason =
        monitor.OutOfTime() ? engine::StopReason::kTimeLimit : engine::StopReason::kRounding;
  }
  return solution;
}

// No term is negative, so each stage adds only a small relative error.
Solution ReachWithin(const Problem& problem, const Reach& reach, double sign,
                     engine::Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  const size_t size = dynamics.states();
  Array<int32_t> states;
  Array<int32_t> rank(size, -1);
  for (int32_t s = 0; s < dynamics.states(); ++s) {
    if (reach.target[s]) continue;
    rank[s] = static_cast<int32_t>(states.size());
    states.push_back(s);
  }
  const Derived rest = bellman::Restrict(problem, states, rank,
                                         {.outside = Array<double>(size, sign)}, monitor.job());
  Array<double> last(states.size(), 0);
  Solution solution = SolveHorizon(rest.problem(), 1, *reach.horizon, reach.stages, last, monitor);
  const Array<double> values = std::exchange(solution.values, {});
  const Array<int32_t> policy = std::exchange(solution.policy, {});
  for (size_t stage = 0; stage < (reach.stages ? *reach.horizon : 1U); ++stage) {
    for (size_t s = 0; s < size; ++s) {
      const size_t i = stage * states.size() + rank[s];
      solution.values.push_back(rank[s] < 0 ? sign : values[i]);
      if (!problem.control()) continue;
      solution.policy.push_back(dynamics.terminal(s) ? -1
                                : rank[s] < 0        ? static_cast<int32_t>(dynamics.first_pair[s])
                                                     : rest.origin[policy[i]]);
    }
  }
  if (solution.stop_reason == engine::StopReason::kTimeLimit) return solution;
  size_t most_pairs = 0;
  for (size_t s = 0; !problem.control() && s < size; ++s)
    most_pairs = std::max<size_t>(most_pairs, dynamics.pairs(s).size());
  const double terms = static_cast<double>(most_pairs + 1) * (rest.dynamics.terms + 1);
  const double relative = std::expm1(2 * numeric::RelativeRounding(terms) * *reach.horizon);
  for (size_t s = 0; s < size; ++s)
    solution.errors.push_back(std::min(solution.error_bound, relative * sign * solution.values[s]));
  return solution;
}

}  // namespace

absl::StatusOr<Solution> SolveReach(const Model& model, const Reach& reach, View<double> weights,
                                    double sign, engine::Monitor& monitor) {
  Array<double> reward(model.reward.size(), 0);
  ForEachEnding(model, reach.target, monitor.job(),
                [&](uint32_t pair, double probability, bool hits) {
                  if (hits) reward[pair] += sign * probability;
                });
  const Problem problem{model.dynamics, reward, weights};
  ASSIGN_OR_RETURN(Solution solution, reach.horizon
                                          ? ReachWithin(problem, reach, sign, monitor)
                                          : ReachEver(model, problem, reach.target, sign, monitor));
  for (double& value : solution.values) value = sign * std::clamp(sign * value, 0.0, 1.0);
  return solution;
}

absl::StatusOr<Solution> SolveRewardUntil(const Model& model, const RewardUntil& until,
                                          View<double> weights, double sign,
                                          engine::Monitor& monitor) {
  Array<double> reward(model.reward.size());
  numeric::ForEach(reward.size(), monitor.job(),
                   [&](size_t pair) { reward[pair] = sign * model.reward[pair]; });
  ForEachEnding(model, until.target, monitor.job(),
                [&](uint32_t pair, double /*probability*/, bool hits) {
                  if (!hits) reward[pair] = sign * HUGE_VAL;
                });
  const TotalRules rules{until.target, 0, sign > 0 ? Endless::kInfinity : Endless::kMinusInfinity};
  return TotalOf(model, {model.dynamics, reward, weights}, rules, monitor);
}

}  // namespace markval::criteria
