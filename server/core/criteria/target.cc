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

// The states where the outcome is decided.
struct Stops {
  explicit Stops(const Reach& reach) : all(reach.target), missed(reach.avoided) {
    for (size_t s = 0; s < missed.size(); ++s) {
      missed[s] &= all[s] ^ 1;
      all[s] |= missed[s];
    }
  }

  Flags all;
  Flags missed;
};

// The tolerance is relative, at the start, unless the user gave one. Most models meet that without
// making every small value accurate.
absl::StatusOr<Solution> ReachEver(const Model& model, const Problem& problem, const Stops& stops,
                                   double sign, engine::Monitor& monitor) {
  TotalRules rules{stops.all, sign, Endless::kItsRewards,
                   TotalRules::Accuracy::kRelativeToNeighbours, stops.missed};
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

// In discrete time no term is negative, so each stage adds only a small relative error.
void AddRelativeErrors(const Problem& problem, double steps, Solution& solution) {
  const Dynamics& dynamics = problem.dynamics;
  if (solution.stop_reason == engine::StopReason::kTimeLimit) return;
  size_t most_pairs = 0;
  for (int32_t s = 0; !problem.control() && s < dynamics.states(); ++s)
    most_pairs = std::max<size_t>(most_pairs, dynamics.pairs(s).size());
  const double terms = static_cast<double>(most_pairs + 1) * (dynamics.terms + 1);
  const double relative = std::expm1(2 * numeric::RelativeRounding(terms) * steps);
  for (int32_t s = 0; s < dynamics.states(); ++s)
    solution.errors.push_back(
        std::min(solution.error_bound, relative * std::abs(solution.values[s])));
}

// The values over a span, where each of the `stopped` states keeps its entry of `last` throughout.
Solution Within(const Model& model, const Problem& problem, const Flags& stopped, View<double> last,
                Span span, engine::Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  const size_t size = dynamics.states();
  Array<int32_t> states;
  Array<int32_t> rank(size, -1);
  Array<double> next;
  Array<double> start;
  for (int32_t s = 0; s < dynamics.states(); ++s) {
    if (!stopped.empty() && stopped[s]) continue;
    rank[s] = static_cast<int32_t>(states.size());
    states.push_back(s);
    next.push_back(last[s]);
    if (!model.start.empty() && !monitor.effort().tolerance) start.push_back(model.start[s]);
  }
  const Derived rest = bellman::Restrict(problem, states, rank, {.outside = last}, monitor.job());
  span.rate = model.uniform_rate;
  span.start = start;
  Solution solution = SolveHorizon(rest.problem(), span, next, monitor);
  if (span.rate == 0) AddRelativeErrors(rest.problem(), span.length, solution);
  const Array<double> values = std::exchange(solution.values, {});
  const Array<int32_t> policy = std::exchange(solution.policy, {});
  const Array<double> errors = std::exchange(solution.errors, {});
  for (size_t stage = 0; stage < (span.stages ? static_cast<size_t>(span.length) : 1); ++stage) {
    for (size_t s = 0; s < size; ++s) {
      const size_t i = stage * states.size() + rank[s];
      solution.values.push_back(rank[s] < 0 ? last[s] : values[i]);
      if (stage == 0)
        solution.errors.push_back(rank[s] < 0      ? 0
                                  : errors.empty() ? solution.error_bound
                                                   : errors[i]);
      if (problem.control())
        solution.policy.push_back(rank[s] < 0 || policy[i] < 0 ? dynamics.FirstPair(s)
                                                               : rest.origin[policy[i]]);
    }
  }
  return solution;
}

// The values of `later`, from a delay before. They keep its greatest error, or relative error.
Solution Delayed(const Model& model, const Problem& problem, const Reach& reach, Solution later,
                 engine::Monitor& monitor) {
  double relative = 0;
  for (size_t s = 0; s < later.values.size(); ++s)
    relative = std::fmax(relative, later.errors[s] / std::abs(later.values[s]));
  // An avoided state counts only if it is entered just as the delay ends, which takes discrete
  // time.
  const bool discrete = model.uniform_rate == 0;
  const Array<double> nothing(problem.reward.size(), 0);
  const Problem waiting{problem.dynamics, nothing, problem.weights};
  Solution solution = Within(model, waiting, {}, later.values, {discrete ? 1.0 : 0.0}, monitor);
  for (size_t s = 0; s < reach.avoided.size(); ++s)
    solution.values[s] = reach.avoided[s] ? 0 : solution.values[s];
  const double rounding = discrete ? numeric::RelativeRounding(problem.dynamics.terms) : 0;
  if (const double rest = reach.delay - (discrete ? 1 : 0); rest > 0)
    solution =
        Within(model, waiting, reach.avoided, Array<double>(solution.values), {rest}, monitor);
  for (size_t s = 0; s < solution.errors.size(); ++s) {
    const double size = std::abs(solution.values[s]) + solution.errors[s];
    solution.errors[s] += std::fmin(later.error_bound, relative * size) + rounding * size;
  }
  solution.error_bound = std::ranges::max(solution.errors) * numeric::kOutward;
  const engine::StopReason reason = later.stop_reason == engine::StopReason::kConverged
                                        ? solution.stop_reason
                                        : later.stop_reason;
  solution.Conclude(
      monitor, reason == engine::StopReason::kConverged ? engine::StopReason::kRounding : reason);
  return solution;
}

}  // namespace

Array<double> EndingHits(const Model& model, const Flags& target, double sign, Job& job) {
  Array<double> reward(model.dynamics.pair_count(), 0);
  ForEachEnding(model, target, job, [&](uint32_t pair, double probability, bool hits) {
    if (hits) reward[pair] += sign * probability;
  });
  return reward;
}

absl::StatusOr<Solution> SolveReach(const Model& model, const Problem& given, const Reach& reach,
                                    double sign, engine::Monitor& monitor) {
  Array<double> reward = EndingHits(model, reach.target, sign, monitor.job());
  reward.resize(given.dynamics.pair_count(), 0);  // Terminal states may have been given loops.
  const Problem problem{given.dynamics, reward, given.weights};
  const Stops stops(reach);
  Solution solution;
  if (reach.horizon) {
    Array<double> last(reach.target.size());
    std::ranges::transform(reach.target, last.begin(), [&](uint8_t in) { return in ? sign : 0; });
    solution = Within(model, problem, stops.all, last,
                      {.length = *reach.horizon, .stages = reach.stages}, monitor);
  } else {
    ASSIGN_OR_RETURN(solution, ReachEver(model, problem, stops, sign, monitor));
  }
  if (reach.delay > 0) solution = Delayed(model, problem, reach, std::move(solution), monitor);
  for (double& value : solution.values) value = sign * std::clamp(sign * value, 0.0, 1.0);
  return solution;
}

absl::StatusOr<Solution> SolveRewardUntil(const Model& model, const Problem& given,
                                          const RewardUntil& until, double sign,
                                          engine::Monitor& monitor) {
  Array<double> reward;
  if (!given.dynamics.termination.empty()) Append(reward, given.reward);
  ForEachEnding(model, until.target, monitor.job(),
                [&](uint32_t pair, double /*probability*/, bool hits) {
                  if (!hits) reward[pair] = sign * HUGE_VAL;
                });
  const TotalRules rules{until.target, 0, sign > 0 ? Endless::kInfinity : Endless::kMinusInfinity};
  return TotalOf(model, {given.dynamics, reward.empty() ? given.reward : reward, given.weights},
                 rules, monitor);
}

}  // namespace markval::criteria
