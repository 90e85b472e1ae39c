#include "server/core/belief/rollouts.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "server/core/solve/monitor.h"

namespace markval {
namespace {

uint64_t SeedOf(uint64_t seed, uint64_t episode) { return seed * 0x9E3779B97F4A7C15 + episode; }

}  // namespace

absl::StatusOr<BeliefPolicy> BeliefPolicy::Match(const Policy& policy, const Model& pomdp) {
  if (!policy.uniform && !policy.rule) {
    return Error(kBadPolicy,
                 "a POMDP's states are hidden, so a table cannot be followed; give alpha vectors, "
                 "a policy saved from a session, or uniform");
  }
  RETURN_IF_ERROR(
      Translate(policy, BeliefSpaces(pomdp.dynamics.states(), pomdp.spaces->actions)).status());
  return BeliefPolicy(policy, pomdp);
}

Choice BeliefPolicy::Choose(Episode& episode, int32_t step) const {
  if (const VectorRule* rule = VectorsOf(*policy_))
    return {rule->Choose(episode.belief(), step), 1};
  int32_t action = -1;
  if (policy_->rule) {
    std::vector<double> point(pomdp_->dynamics.states());
    episode.belief().Spread(point);
    policy_->rule->Act({{}, point, point.size()}, &action);
  }
  const int32_t actions = pomdp_->spaces->actions.size();
  return action >= 0 ? Choice{action, 1}
                     : Choice{static_cast<int32_t>(episode.Uniform() * actions), 1.0 / actions};
}

absl::StatusOr<PomdpSolution> EvaluateBySimulation(const Model& pomdp, const Policy& policy,
                                                   SolveOptions options, int32_t episodes,
                                                   uint64_t seed, Job& job) {
  ASSIGN_OR_RETURN(const double gamma, PomdpDiscount(pomdp, options));
  ASSIGN_OR_RETURN(const BeliefPolicy matched, BeliefPolicy::Match(policy, pomdp));
  if (episodes != 0 && (episodes < 100 || options.tolerance)) {
    return Error(kBadOption,
                 "episodes is {}; it must be at least 100, and cannot go with a tolerance",
                 episodes);
  }
  const int64_t wanted = options.tolerance ? INT64_MAX : episodes == 0 ? 10'000 : episodes;
  options.time_limit = options.time_limit.value_or(kPomdpSeconds);
  Monitor monitor(options, job);
  // An episode stops once all that is left is worth a millionth of the largest value, or less.
  const auto [least, most] = std::ranges::minmax(pomdp.reward);
  const double largest = std::max(-least, most) / (1 - gamma);
  const double last_discount =
      options.horizon ? 0 : std::min(1e-6, options.tolerance.value_or(HUGE_VAL) / largest / 10);
  const Belief start = Belief::Of(pomdp.start);

  PomdpSolution found{.margin = HUGE_VAL};
  Solution& solution = found.solution;
  double mean = 0;
  double squares = 0;
  int64_t& count = solution.iterations;
  while (count < wanted && !(count >= 1000 && *found.margin <= options.tolerance)) {
    std::vector<double> returns(std::min<int64_t>(wanted - count, 100));
    std::atomic<bool> cut = false;
    job.For(returns.size(), 4, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end && !cut; ++i) {
        Episode episode(pomdp, start, SeedOf(seed, count + i));
        double discount = 1;
        for (int32_t step = 0; discount > last_discount &&
                               step < options.horizon.value_or(INT32_MAX) && !episode.Over();
             ++step, discount *= gamma) {
          if (step % 1024 == 1023) {
            job.Poll();
            if (monitor.OutOfTime()) {
              cut = true;
              return;
            }
          }
          const int32_t action = matched.Choose(episode, step).action;
          returns[i] += discount * ExpectedReward(pomdp, episode.belief(), action);
          episode.Step(action);
        }
      }
    });
    if (cut) {
      if (count == 0) return Error(kNoAnswer, "the time limit came before 100 episodes had ended");
      solution.stop_reason = StopReason::kTimeLimit;
      break;
    }
    for (const double total : returns) {  // Welford's recurrence.
      const double miss = total - mean;
      mean += miss / static_cast<double>(++count);
      squares += miss * (total - mean);
    }
    const auto n = static_cast<double>(count);
    found.margin = (1.96 + 2.4 / n) * std::sqrt(squares / (n - 1) / n) +
                   (options.horizon ? 0 : last_discount * largest);
    if (count == wanted || !monitor.OutOfTime()) continue;
    solution.stop_reason = StopReason::kTimeLimit;
    break;
  }
  solution.start_value = mean;
  solution.error_bound = HUGE_VAL;
  solution.tolerance = options.tolerance.value_or(*found.margin);
  solution.seconds = monitor.seconds();
  return found;
}

absl::StatusOr<PomdpSimulator> PomdpSimulator::Create(const Model& pomdp, const Policy& policy,
                                                      const SimulateOptions& options) {
  RETURN_IF_ERROR(options.Check());
  ASSIGN_OR_RETURN(const BeliefPolicy matched, BeliefPolicy::Match(policy, pomdp));
  return PomdpSimulator(pomdp, matched, options);
}

Simulator::Step PomdpSimulator::Next() {
  if (steps_ == 0)
    episode_.emplace(*pomdp_, Belief::Of(pomdp_->start), SeedOf(options_.seed, number_));
  const auto [action, chance] = policy_.Choose(*episode_, steps_);
  const auto [observation, reward] = episode_->Step(action);
  Simulator::Step step{{.action = action, .reward = reward}, chance, number_, episode_->Over()};
  step.truncated = ++steps_ == options_.max_steps && !step.terminated;
  step.observation = observation;
  if (step.terminated || step.truncated) {
    ++number_;
    steps_ = 0;
  }
  return step;
}

}  // namespace markval
