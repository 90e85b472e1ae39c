// The discounted criterion. With d = Tv - v and k = gamma / (1 - gamma), the true values lie
// between Tv + k min d and Tv + k max d (MacQueen 1966), where 0 counts among d if mass can leak.

#include <cmath>
#include <utility>

#include "server/core/solve/criteria.h"
#include "server/core/solve/engine.h"

namespace markval {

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
    const double floor = (residual.rounding + RelativeRounding(dynamics.terms) * std::abs(shift)) / (1 - gamma);
    solution.error_bound = (k * residual.Radius(dynamics) + floor) * kOutward;
    solution.tolerance = monitor.Tolerance(floor, magnitude);
    monitor.Proved(solution.error_bound, solution.tolerance);
    
    const double room = solution.tolerance / (kOutward * kOutward) - floor;
    return room <= 0 ? 0 : k > 0 ? room / k : kInfinity;
  };
  Engine::Result result = Engine(monitor).Run(problem, gamma, {}, certify);
  solution.values = std::move(result.backed_up);
  for (double& value : solution.values) value += shift;
  solution.policy = std::move(result.choice);
  solution.stop_reason = result.stop_reason;
  return solution;
}

}  // namespace markval
