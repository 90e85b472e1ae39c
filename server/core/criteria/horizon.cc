// A finite horizon, by backward induction. Each backup passes on the error before it, times gamma,
// and adds its own rounding.

#include "server/core/criteria/horizon.h"

#include <algorithm>
#include <utility>

#include "server/core/criteria/discounted.h"
#include "server/core/criteria/timed.h"
#include "server/core/engine/ranks.h"

namespace markval::criteria {
namespace {

// Moves values that are of too few stages into the range that the rewards allow for `stages`.
void Clamp(const numeric::Change& rewards, const numeric::Change& last, double gamma,
           int32_t stages, std::span<double> values) {
  const double fade = std::pow(gamma, stages);
  const double steps = gamma == 1 ? stages : (1 - fade) / (1 - gamma);
  for (double& value : values) {
    value = std::clamp(value, steps * rewards.low + fade * last.low,
                       steps * rewards.high + fade * last.high);
  }
}

// One unit of time after another, where the stages are wanted. Their errors add up.
Solution InContinuousTime(const bellman::Problem& problem, Span span, View<double> last,
                          engine::Monitor& monitor) {
  const size_t states = last.size();
  const auto stages = static_cast<size_t>(span.stages ? std::exchange(span.length, 1) : 1);
  const bool chooses = problem.control() && problem.dynamics.HasChoices();
  const double share = 1 / static_cast<double>(stages);
  Solution all{.values = Array<double>(states * stages),
               .policy = Array<int32_t>(problem.control() ? states * stages : 0)};
  for (size_t stage = stages; stage-- > 0; last = {&all.values[stage * states], states}) {
    Solution one =
        (chooses ? SolveTimedControl : SolveTimedChain)(problem, span, last, share, monitor);
    std::ranges::copy(one.values, &all.values[stage * states]);
    for (size_t s = 0; problem.control() && s < states; ++s)
      all.policy[stage * states + s] = chooses ? one.policy[s] : problem.dynamics.FirstPair(s);
    all.error_bound += one.error_bound;
    all.tolerance += one.tolerance;
    if (stages == 1) all.errors = std::move(one.errors);
    if (one.stop_reason != engine::StopReason::kConverged) all.stop_reason = one.stop_reason;
  }
  const engine::StopReason reason = all.stop_reason;
  all.tolerance = monitor.Tolerance(
      all.tolerance, numeric::Compare(nullptr, all.values.data(), all.values.size()).magnitude);
  all.Conclude(monitor, engine::StopReason::kRounding);
  if (reason == engine::StopReason::kTimeLimit) all.stop_reason = reason;
  monitor.Proved(all.error_bound, all.tolerance);
  return all;
}

}  // namespace

Solution Induce(const Induction& steps, const Span& span, Array<double>& next,
                engine::Monitor& monitor) {
  const double gamma = span.gamma;
  const auto horizon = static_cast<int32_t>(span.length);
  const bool all_stages = span.stages;
  bellman::Operator* bellman = nullptr;
  const size_t states = next.size();
  Solution solution;
  solution.values.resize(states * (all_stages ? horizon : 1));
  solution.policy.resize(steps.control ? solution.values.size() : 0);
  Array<double> v = next;
  numeric::Change last = Join(numeric::Compare(nullptr, v.data(), states), monitor);
  bellman::Residual residual;
  double magnitude = 0;
  bool settled = false;  // No further backup would change anything.
  for (int32_t stage = horizon; stage-- > 0;) {
    if (!settled) {
      next.swap(v);
      bellman = &steps.operator_at(stage);
      if (bellman->leaks()) last = last + numeric::Change{0, 0};
      residual = bellman->Apply(gamma, next, v, residual.rounding);
      steps.after(stage, v);
      magnitude = std::max(magnitude, residual.magnitude);
      solution.error_bound =
          std::max(solution.error_bound, gamma * solution.error_bound + residual.rounding);
      monitor.Spend(engine::Method::kBackup, bellman->work());
      if (steps.rewards && residual.norm() == 0) {
        settled = true;
        solution.error_bound += residual.rounding * std::min<double>(stage, 1 / (1 - gamma));
      } else if (stage > 0 && monitor.OutOfTime()) {
        settled = true;
        solution.stop_reason = engine::StopReason::kTimeLimit;
      }
    }
    if (settled && !all_stages) stage = 0;
    if (stage == 0 || all_stages) {
      monitor.job().Poll();
      std::ranges::copy(v, &solution.values[stage * states]);
      if (solution.stop_reason == engine::StopReason::kTimeLimit && steps.rewards)
        Clamp(*steps.rewards, last, gamma, horizon - stage,
              {&solution.values[stage * states], states});
      if (steps.control) std::ranges::copy(bellman->choice(), &solution.policy[stage * states]);
    }
  }
  solution.tolerance = monitor.Tolerance(solution.error_bound, magnitude);
  if (solution.stop_reason == engine::StopReason::kTimeLimit) {
    solution.error_bound = HUGE_VAL;
  } else if (solution.error_bound > solution.tolerance) {
    solution.stop_reason = engine::StopReason::kRounding;
  }
  monitor.Proved(solution.error_bound, solution.tolerance);
  return solution;
}

Solution SolveHorizon(const bellman::Problem& problem, const Span& span, Array<double>& next,
                      engine::Monitor& monitor) {
  if (span.length == 0 || next.empty()) {
    Solution solution{.values = next, .tolerance = monitor.Tolerance(0, 0)};
    for (size_t s = 0; problem.control() && s < next.size(); ++s)
      solution.policy.push_back(problem.dynamics.FirstPair(s));
    return solution;
  }
  if (span.rate > 0) return InContinuousTime(problem, span, next, monitor);
  const std::unique_ptr<bellman::Operator> bellman = OperatorOf(problem, monitor);
  const auto same = [&](int32_t /*stage*/) -> bellman::Operator& { return *bellman; };
  return Induce({same, [](auto... /*stage*/) {}, problem.control(), RewardRange(problem, monitor)},
                span, next, monitor);
}

}  // namespace markval::criteria
