// The discounted criterion. With d = Tv - v and k = gamma / (1 - gamma), the true values lie
// between Tv + k min d and Tv + k max d (MacQueen 1966), where 0 counts among d if mass can leak.

#include <cmath>
#include <utility>

#include "server/core/solve/criteria.h"
#include "server/core/solve/engine.h"

namespace markval {
namespace {

using Wide = long double;

Wide WidePairValue(const Problem& problem, double gamma, View<double> v, uint32_t pair) {
  const SparseRows& rows = problem.dynamics.rows;
  Wide future = 0;
  Wide total = problem.dynamics.ending(pair);
  for (const uint32_t entry : rows.entries(problem.dynamics.row(pair))) {
    future += Wide{rows.value[entry]} * v[rows.column[entry]];
    total += rows.value[entry];
  }
  return problem.reward[pair] + gamma * future / total;
}

// The residual of the values from a slow backup in extended precision, which also chooses the
// policy again. Its `rounding` is not set.
Residual WideResidual(const Problem& problem, double gamma, Solution& solution, Job& job) {
  const Dynamics& dynamics = problem.dynamics;
  const View<double> v = solution.values;
  return job.Sum(v.size(), Grain(v.size(), dynamics.transitions), [&](size_t begin, size_t end) {
    Residual part;
    for (size_t state = begin; state < end; ++state) {
      Wide best = dynamics.terminal(state) ? 0 : -HUGE_VALL;
      Wide mean = 0;
      Wide weight = 0;
      for (const uint32_t pair : dynamics.pairs(state) | std::views::reverse) {
        const Wide value = WidePairValue(problem, gamma, v, pair);
        if (!problem.control()) {
          mean += problem.weights[pair] * value;
          weight += problem.weights[pair];
        } else if (value >= best - 2 * kUnitRoundoff * std::abs(v[state])) {
          solution.policy[state] = static_cast<int32_t>(pair);
        }
        best = std::max(best, value);
      }
      const auto excess = static_cast<double>((weight > 0 ? mean / weight : best) - v[state]);
      part = part + Residual{excess, excess, std::abs(v[state])};
    }
    return part;
  });
}

// The allowance for rounding is for the worst case, and many times what happens. Where it stands in
// the way, a wider backup proves more of the same values.
void Sharpen(const Problem& problem, double gamma, double rounding, Solution& solution, Job& job) {
  constexpr double kWider = std::numeric_limits<Wide>::epsilon() / (2 * kUnitRoundoff);
  const Residual wide = WideResidual(problem, gamma, solution, job);
  const double miss = wide.norm() + 2 * kWider * rounding + problem.reward_error +
                      4 * kUnitRoundoff * wide.magnitude;
  solution.error_bound =
      std::min(solution.error_bound, (miss / (1 - gamma) + rounding) * (1 + 8 * kUnitRoundoff));
}

}  // namespace

Solution SolveDiscounted(const Problem& problem, double gamma, Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  const double k = gamma / (1 - gamma);
  constexpr double kOutward = 1 + 8 * kUnitRoundoff;
  Solution solution;
  double shift = 0;
  const auto certify = [&](const Residual& residual) {
    shift = dynamics.leaks ? 0 : k * residual.middle();
    // The allowance covers the shifted values too, so that the bound also holds for rows whose sums
    // miss 1 in their last bits.
    const double magnitude = residual.magnitude + std::abs(shift);
    const double floor =
        (residual.rounding + RelativeRounding(dynamics.terms) * std::abs(shift)) / (1 - gamma);
    solution.error_bound = (k * residual.Radius(dynamics) + floor) * kOutward;
    solution.tolerance = monitor.Tolerance(floor, magnitude);
    monitor.Proved(solution.error_bound, solution.tolerance);

    // A tolerance that has given way to one huge value would be far too loose for the other states.
    const double room = monitor.Tolerance(0, 0) / (kOutward * kOutward) - floor;
    return room <= 0 ? 0 : k > 0 ? room / k : kInfinity;
  };
  Engine::Result result = Engine(monitor).Run(problem, gamma, {}, certify);
  solution.values = std::move(result.backed_up);
  for (double& value : solution.values) value += shift;
  solution.policy = std::move(result.choice);
  solution.stop_reason = result.stop_reason;
  if (solution.stop_reason == StopReason::kRounding) {
    const double rounding =
        result.residual.rounding + RelativeRounding(dynamics.terms) * std::abs(shift);
    Sharpen(problem, gamma, rounding, solution, monitor.job());
  }
  if (solution.error_bound <= solution.tolerance) solution.stop_reason = StopReason::kConverged;
  return solution;
}

}  // namespace markval
