// The average reward. Every policy ends the episode, which then earns 0, or settles in a maximal
// end component, within which there is one best gain. So a state's gain is the greatest total of
// the problem in which each such component is one state, that may stop and be paid its gain (Ashok
// et al. 2017).

#include "server/core/criteria/average.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/bellman/derived.h"
#include "server/core/bellman/graph.h"
#include "server/core/criteria/class_gains.h"
#include "server/core/criteria/discounted.h"
#include "server/core/criteria/total.h"
#include "server/core/engine/ranks.h"
#include "server/core/engine/relaxation.h"
#include "server/core/model/shifts.h"

namespace markval::criteria {
namespace {

using bellman::Components;
using bellman::Derived;
using bellman::Problem;
using engine::Monitor;

// The bias has no bound of its own, and its error can be many times the gain's. So gains are found
// to this share of the tolerance.
constexpr double kTightening = 1e-3;

// Sets the solution's bound, and in its `tolerance` the part of that which is rounding.
ClassGains Within(const Problem& problem, const Components& classes, Solution& solution,
                  Monitor& monitor, View<double> start = {}) {
  const double radius = kTightening * monitor.Tolerance(0, 0);
  ClassGains found = FindClassGains(problem, classes, {radius, radius / 10, false, start}, monitor);
  for (const bellman::Residual& gain : found.gains) {
    solution.error_bound =
        std::max(solution.error_bound,
                 (gain.Radius(/*from_zero=*/false) + gain.rounding) * numeric::kOutward);
    solution.tolerance = std::max(solution.tolerance, gain.rounding);
  }
  return found;
}

// Its bound holds for any problem that does not leak, and is small only if the states share a gain.
Solution AsOneClass(const Problem& problem, Monitor& monitor, View<double> start) {
  const int32_t states = problem.dynamics.states();
  Solution solution;
  ClassGains found = Within(problem, {Array<int32_t>(states, 0), 1}, solution, monitor, start);
  solution.gains.assign(states, found.gains[0].middle());
  solution.values = std::move(found.bias);
  solution.policy = std::move(found.policy);
  return solution;
}

// The gains, and a policy that earns them.
class Gains {
 public:
  Gains(const Problem& problem, Monitor& monitor)
      : problem_(problem),
        dynamics_(problem.dynamics),
        monitor_(monitor),
        graph_(dynamics_, monitor.job()),
        staying_(graph_.AllPairs()),
        cycles_(graph_.EndComponents(staying_)) {}

  // It has values only if there is one class.
  absl::StatusOr<Solution> Solve(View<double> start = {}) && {
    if (cycles_.count == 1 && !dynamics_.leaks) {
      solution_ = AsOneClass(problem_, monitor_, start);
      // States that take very long to reach the class can spoil its bound.
      if (solution_.error_bound <= monitor_.Tolerance(0, 0) || monitor_.OutOfTime() ||
          std::ranges::count(cycles_.of, -1) == 0)
        return std::move(solution_);
      solution_ = {};
    }
    RETURN_IF_ERROR(ChooseAmong(OfEachComponent()));
    return std::move(solution_);
  }

 private:
  // Also sets the policy, to stay in them.
  std::vector<bellman::Residual> OfEachComponent() {
    solution_.policy.assign(dynamics_.states(), -1);
    if (cycles_.count == 0) return {};
    Array<int32_t> states;
    Array<int32_t> rank(dynamics_.states(), -1);
    Components classes{.count = cycles_.count};
    for (int32_t s = 0; s < dynamics_.states(); ++s) {
      if (cycles_.of[s] < 0) continue;
      rank[s] = static_cast<int32_t>(states.size());
      states.push_back(s);
      classes.of.push_back(cycles_.of[s]);
    }
    const Derived inner =
        bellman::Restrict(problem_, states, rank, {.allowed = staying_}, monitor_.job());
    ClassGains found = Within(inner.problem(), classes, solution_, monitor_);
    for (size_t i = 0; i < states.size(); ++i)
      solution_.policy[states[i]] = inner.origin[found.policy[i]];
    return std::move(found.gains);
  }

  absl::Status ChooseAmong(const std::vector<bellman::Residual>& gains) {
    Components nodes = cycles_;
    for (int32_t s = 0; s < dynamics_.states(); ++s) {
      if (nodes.of[s] < 0 && !dynamics_.terminal(s)) nodes.of[s] = nodes.count++;
    }
    Flags leaving(staying_.size());
    std::ranges::transform(staying_, leaving.begin(), std::logical_not());
    const Array<double> nothing(leaving.size(), 0);
    Derived merged =
        bellman::Quotient({dynamics_, nothing}, nodes,
                          {.allowed = leaving, .stoppers = cycles_.count}, monitor_.job());
    for (int32_t c = 0; c < cycles_.count; ++c)
      merged.reward[merged.dynamics.first_pair[c + 1] - 1] = gains[c].middle();
    const auto unnamed = [](int32_t /*state*/) { return std::string(); };
    ASSIGN_OR_RETURN(const Solution best,
                     SolveTotal(merged.problem(), {.tightening = kTightening}, unnamed, monitor_));
    solution_.error_bound = (solution_.error_bound + best.error_bound) * numeric::kOutward;
    if (best.stop_reason != engine::StopReason::kStalled && !monitor_.OutOfTime())
      solution_.tolerance += best.error_bound;

    // Within a component that is to be left, the policy walks to the way out.
    Flags exits(dynamics_.states(), 0);
    for (const int32_t chosen : best.policy) {
      const int32_t pair = merged.origin[chosen];
      if (pair < 0) continue;
      exits[graph_.StateOf(pair)] = 1;
      solution_.policy[graph_.StateOf(pair)] = pair;
    }
    graph_.Attract(staying_, exits, solution_.policy);
    for (const int32_t node : nodes.of) solution_.gains.push_back(node < 0 ? 0 : best.values[node]);
    return absl::OkStatus();
  }

  const Problem& problem_;
  const Dynamics& dynamics_;
  Monitor& monitor_;
  const bellman::Graph graph_;
  Flags staying_;
  const Components cycles_;
  Solution solution_;
};

// Solves h + g = Th among the pairs that lose no gain. Its greedy policy has the better bias, and
// is taken if it earns the gains, which a loss too small to see could prevent.
absl::Status AddBias(const Problem& problem, Solution& solution, Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  const Array<double>& gains = solution.gains;
  const Array<double> nothing(dynamics.pair_count(), 0);
  const Array<double> onward = bellman::PairValues({dynamics, nothing}, 1, gains, monitor.job());
  const double doubt = 2 * solution.error_bound;
  Flags conserving(onward.size());
  for (int32_t s = 0; s < dynamics.states(); ++s) {
    for (const uint32_t pair : dynamics.pairs(s))
      conserving[pair] =
          onward[pair] >= gains[s] - doubt || std::cmp_equal(pair, solution.policy[s]);
  }
  const Derived kept = bellman::WithPairs(problem, conserving, monitor.job());
  engine::Relaxation relaxation(kept.problem(), monitor);
  const double goal = std::max(kTightening * monitor.Tolerance(0, 0), doubt);
  for (bool going = true; going;) {
    const double aim = std::max(goal, relaxation.Measure(goal / 10).rounding);
    double miss = 0;
    for (int32_t s = 0; s < dynamics.states(); ++s)
      miss = std::max(miss, std::abs(relaxation.Excess(s) - gains[s]));
    going = miss > aim && relaxation.Step([&](int32_t s) { return -gains[s]; }, miss, aim);
  }
  solution.values = std::move(relaxation.values());
  if (const double first = solution.values[0]; !dynamics.leaks) {
    for (double& value : solution.values) value -= first;
  }

  Array<int32_t> greedy = relaxation.choice();
  Flags taken(onward.size(), 0);
  for (int32_t& pair : greedy) {
    if (pair >= 0) taken[pair = kept.origin[pair]] = 1;
  }
  if (greedy == solution.policy || monitor.OutOfTime()) return absl::OkStatus();
  const Derived chain = bellman::WithPairs(problem, taken, monitor.job());
  const Problem followed = chain.problem();
  ASSIGN_OR_RETURN(const Solution earned, Gains(followed, monitor).Solve());
  const double loss = numeric::Compare(earned.gains.data(), gains.data(), gains.size()).high;
  if (loss <= goal + earned.error_bound && !monitor.OutOfTime())
    solution.policy = std::move(greedy);
  return absl::OkStatus();
}

// The size of a policy's smallest reward other than 0, which gives a gain near zero its scale.
double LeastPay(const Problem& problem, View<int32_t> choice, const Monitor& monitor) {
  double least = HUGE_VAL;
  for (const int32_t pair : choice) {
    if (pair >= 0 && problem.reward[pair] != 0)
      least = std::min(least, std::abs(problem.reward[pair]));
  }
  least = Join({.low = least}, monitor).low;
  return least == HUGE_VAL ? 0 : least;
}

}  // namespace

absl::StatusOr<Solution> SolveAverage(const Problem& problem, Monitor& monitor,
                                      View<double> start) {
  const Dynamics& dynamics = problem.dynamics;
  absl::StatusOr<Solution> found;
  // If all states share a gain, one backup proves it, with no search of the graph.
  const bool whole = monitor.ranks() == nullptr;
  if (!whole && dynamics.leaks)
    return Error(kNoAnswer,
                 "on a cluster, average does not go with a model whose episodes can end");
  if (!whole || (dynamics.shifted() && !dynamics.leaks))
    found = AsOneClass(problem, monitor, start);
  if (whole && dynamics.shifted() &&
      !(found.ok() && (found->error_bound <= monitor.Tolerance(0, 0) || monitor.OutOfTime()))) {
    ASSIGN_OR_RETURN(const Dynamics plain, Unshifted(dynamics, monitor.job()));
    return SolveAverage({plain, problem.reward, {}, problem.reward_error}, monitor, start);
  }
  if (!found.ok() && !monitor.Interruptibly([&] {
        std::optional<Gains> gains(std::in_place, problem, monitor);
        monitor.Uninterrupted([&] { found = std::move(*gains).Solve(start); });
      })) {
    found = Solution{.values = Array<double>(dynamics.states(), 0), .error_bound = HUGE_VAL};
    found->gains = found->values;
    for (int32_t s = 0; s < dynamics.states(); ++s) found->policy.push_back(dynamics.FirstPair(s));
  }
  ASSIGN_OR_RETURN(Solution solution, std::move(found));
  const bool needs_bias = solution.values.empty();
  if (needs_bias && !monitor.OutOfTime()) RETURN_IF_ERROR(AddBias(problem, solution, monitor));
  solution.values.resize(dynamics.states(), 0);

  const numeric::Change rewards = RewardRange(problem, monitor);
  numeric::Change gains;
  for (int32_t s = 0; s < dynamics.states(); ++s) {
    const double gain = solution.gains[s] =
        std::clamp(solution.gains[s], rewards.low, rewards.high);
    if (!dynamics.terminal(s)) gains = gains + numeric::Change{gain, gain};
  }
  const double widest = rewards.high - rewards.low + 2 * numeric::kUnitRoundoff * rewards.norm();
  solution.error_bound =
      std::min(solution.error_bound, (widest + problem.reward_error) * numeric::kOutward);
  const double floor = solution.tolerance;
  solution.tolerance =
      monitor.Tolerance(floor, std::max(gains.norm(), LeastPay(problem, solution.policy, monitor)));
  if (const double spread = gains.Radius(/*from_zero=*/false);
      spread == 0 || solution.error_bound + spread <= solution.tolerance) {
    solution.gain = gains.middle();
    solution.error_bound += spread;
  }
  constexpr double kFloorsOfRounding = 8;
  solution.Conclude(monitor, solution.error_bound <= kFloorsOfRounding * floor
                                 ? engine::StopReason::kRounding
                                 : engine::StopReason::kStalled);
  if (needs_bias && monitor.OutOfTime()) solution.stop_reason = engine::StopReason::kTimeLimit;
  // Where gains differ, the values drift apart until their rounding looks like the cause.
  constexpr double kFarAboveRounding = 1e-8;  // Of the largest reward.
  if (!whole && solution.stop_reason != engine::StopReason::kConverged && !monitor.OutOfTime() &&
      solution.error_bound > kFarAboveRounding * rewards.norm()) {
    return Error(kNoAnswer,
                 "on a cluster, average needs one gain that all states share, and none was found; "
                 "the gains are from {:.6g} to {:.6g}. Ask for a gamma near 1, or use one machine",
                 std::max(gains.middle() - solution.error_bound, rewards.low),
                 std::min(gains.middle() + solution.error_bound, rewards.high));
  }
  return solution;
}

}  // namespace markval::criteria
