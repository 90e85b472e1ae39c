#include "server/core/pomdp/rollouts.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "server/core/engine/monitor.h"

namespace markval::pomdp {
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

absl::StatusOr<PomdpSolution> Solve(const Model& pomdp, const SimulationQuery& query,
                                    engine::Monitor& monitor) {
  constexpr int64_t kUsualEpisodes = 10'000;
  ASSIGN_OR_RETURN(const BeliefPolicy matched, BeliefPolicy::Match(*query.policy, pomdp));
  Job& job = monitor.job();
  const double gamma = query.gamma;
  const std::optional<double> tolerance = monitor.effort().tolerance;
  const int64_t wanted = tolerance             ? INT64_MAX
                         : query.episodes == 0 ? kUsualEpisodes
                                               : query.episodes;
  // An episode stops once all that is left is worth a millionth of the largest value, or less.
  const auto [least, most] = std::ranges::minmax(pomdp.reward);
  const double largest = std::max(-least, most) / (1 - gamma);
  const double last_discount =
      query.horizon ? 0 : std::min(1e-6, tolerance.value_or(HUGE_VAL) / largest / 10);
  const Belief start = Belief::Of(pomdp.start);

  PomdpSolution found{.margin = HUGE_VAL};
  criteria::Solution& solution = found.solution;
  double mean = 0;
  double squares = 0;
  int64_t& count = solution.iterations;
  while (count < wanted && !(count >= 1000 && *found.margin <= tolerance)) {
    std::vector<double> returns(std::min<int64_t>(wanted - count, 100));
    std::atomic<bool> cut = false;
    job.For(returns.size(), 4, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end && !cut; ++i) {
        Episode episode(pomdp, start, SeedOf(query.seed, count + i));
        double discount = 1;
        for (int32_t step = 0; discount > last_discount &&
                               step < query.horizon.value_or(INT32_MAX) && !episode.Over();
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
      solution.stop_reason = engine::StopReason::kTimeLimit;
      break;
    }
    for (const double total : returns) {  // Welford's recurrence.
      const double miss = total - mean;
      mean += miss / static_cast<double>(++count);
      squares += miss * (total - mean);
    }
    const auto n = static_cast<double>(count);
    found.margin = (1.96 + 2.4 / n) * std::sqrt(squares / (n - 1) / n) +
                   (query.horizon ? 0 : last_discount * largest);
    if (count == wanted || !monitor.OutOfTime()) continue;
    solution.stop_reason = engine::StopReason::kTimeLimit;
    break;
  }
  solution.start_value = mean;
  solution.error_bound = HUGE_VAL;
  solution.tolerance = tolerance.value_or(*found.margin);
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

}  // namespace markval::pomdp
