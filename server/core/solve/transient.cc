// The total reward where every policy either ends the episode or loses without limit.
//
// If some y has Ty > y, its greedy policy ends the episode and earns at least y. If some z has
// Tz < z, no policy earns more than z. Solving with each step's reward lowered by a small delta
// gives such a y, and with it raised such a z; they differ by 2 delta times the steps to the end.

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/solve/criteria.h"
#include "server/core/solve/relaxation.h"

namespace markval {
namespace {

struct Side {
  Array<double> values;
  Residual residual;
  double delta = 0;
  bool proven = false;
};

// Finds y if `sign` is -1, and z if it is 1.
Side Settle(const Dynamics& dynamics, Relaxation& relaxation, double sign, double least_delta) {
  relaxation.Restart();
  for (Side side;;) {
    const double slack = side.delta / 8;
    side.residual = relaxation.Measure(slack);
    const Residual& residual = side.residual;
    side.delta = std::max({least_delta, 4 * residual.rounding, 1e-280});
    const double offset = sign * side.delta;
    double miss = 0;
    for (int32_t state = 0; state < dynamics.states(); ++state) {
      if (!dynamics.terminal(state))
        miss = std::max(miss, std::abs(relaxation.Excess(state) + offset));
    }
    side.proven = miss <= side.delta / 2 && slack < side.delta / 4;
    if (side.proven ||
        !relaxation.Step([&](int32_t /*state*/) { return offset; }, miss, side.delta / 2)) {
      side.values = relaxation.values();
      return side;
    }
  }
}

}  // namespace

Solution SolveTransient(const Problem& problem, Monitor& monitor) {
  Relaxation relaxation(problem, monitor);
  Solution solution{.error_bound = kInfinity, .tolerance = monitor.Tolerance(0, 0)};
  // The first delta suits episodes of up to a million steps. The second is the least there can be.
  for (const double least_delta : {1e-6 * solution.tolerance, 0.0}) {
    const Side lower = Settle(problem.dynamics, relaxation, -1, least_delta);
    Array<int32_t> policy = relaxation.choice();
    const Side upper = lower.proven ? Settle(problem.dynamics, relaxation, 1, least_delta) : Side{};
    relaxation.values() = lower.values;
    if (upper.proven || solution.values.empty()) {
      solution.values = lower.values;
      solution.policy = std::move(policy);
    }
    if (upper.proven) {
      double gap = 0;
      for (size_t state = 0; state < lower.values.size(); ++state) {
        gap = std::max(gap, upper.values[state] - lower.values[state]);
        solution.values[state] = (lower.values[state] + upper.values[state]) / 2;
      }
      const double rounding = std::max(lower.residual.rounding, upper.residual.rounding);
      solution.error_bound = (gap / 2 + rounding) * (1 + 4 * kUnitRoundoff);
      solution.tolerance = monitor.Tolerance(solution.error_bound * 4 * rounding / upper.delta,
                                             lower.residual.magnitude);
      monitor.Proved(solution.error_bound, solution.tolerance);
    }
    if (solution.error_bound <= solution.tolerance) return solution;
    if (lower.delta > least_delta || monitor.OutOfTime()) break;
  }
  solution.stop_reason = monitor.OutOfTime() ? StopReason::kTimeLimit : StopReason::kRounding;
  return solution;
}

}  // namespace markval
