// A finite horizon, by backward induction. Each backup passes on the error before it, times gamma,
// and adds its own rounding.

#include <algorithm>
#include <utility>

#include "server/core/solve/criteria.h"

namespace markval {

Solution SolveHorizon(const Problem& problem, double gamma, int32_t horizon, bool all_stages,
                      Array<double>& next, Monitor& monitor) {
  Bellman bellman(problem, monitor.job());
  const size_t states = next.size();
  Solution solution;
  solution.values.resize(states * (all_stages ? horizon : 1));
  solution.policy.resize(problem.control() ? solution.values.size() : 0);
  Array<double> v = next;
  Residual residual;
  double magnitude = 0;
  bool settled = false;  // No further backup would change anything.
  for (int32_t stage = horizon; stage-- > 0;) {
    if (!settled) {
      next.swap(v);
      residual = bellman.Apply(gamma, next, v, residual.rounding);
      magnitude = std::max(magnitude, residual.magnitude);
      solution.error_bound =
          std::max(solution.error_bound, gamma * solution.error_bound + residual.rounding);
      monitor.Tick();
      if (residual.norm() == 0) {
        settled = true;
        solution.error_bound += residual.rounding * std::min<double>(stage, 1 / (1 - gamma));
      } else if (stage > 0 && monitor.OutOfTime()) {
        settled = true;
        solution.stop_reason = StopReason::kTimeLimit;
      }
    }
    if (settled && !all_stages) stage = 0;
    if (stage == 0 || all_stages) {
      monitor.job().Poll();
      std::ranges::copy(v, &solution.values[stage * states]);
      if (problem.control()) std::ranges::copy(bellman.choice(), &solution.policy[stage * states]);
    }
  }
  solution.tolerance = monitor.Tolerance(solution.error_bound, magnitude);
  if (solution.stop_reason == StopReason::kTimeLimit) {
    solution.error_bound = kInfinity;
  } else if (solution.error_bound > solution.tolerance) {
    solution.stop_reason = StopReason::kRounding;
  }
  return solution;
}

}  // namespace markval
