#include "server/core/solve/discounted.h"

#include <cmath>

#include "server/core/solve/kernels.h"

namespace markval {
namespace {

// Sweeps v = r + gamma P v under the chosen pairs, until the change's span is a tenth of `radius`.
void FollowPolicy(const Problem& problem, View<int32_t> choice, double gamma, double radius,
                  Array<double>& v, Job& job) {
  const Dynamics& dynamics = problem.dynamics;
  SparseRows chain;
  Array<double> reward(v.size(), 0);
  for (size_t state = 0; state < v.size(); ++state) {
    if (choice[state] >= 0) {
      const View<int32_t> columns = dynamics.successors(choice[state]);
      Append(chain.column, columns);
      Append(chain.value,
             View<double>(dynamics.rows.value)
                 .subspan(dynamics.rows.begin[dynamics.row(choice[state])], columns.size()));
      reward[state] = problem.reward[choice[state]];
    }
    chain.begin.push_back(chain.column.size());
  }
  Array<double> next(v.size());
  for (int sweep = 0; sweep < 100; ++sweep) {
    Multiply(chain, v, next, job);
    for (size_t state = 0; state < v.size(); ++state)
      next[state] = reward[state] + gamma * next[state];
    const kernels::Change change = kernels::Compare(v.data(), next.data(), v.size());
    v.swap(next);
    if (change.high - change.low < 0.1 * radius) break;
  }
}

}  // namespace

Solution SolveDiscounted(const Problem& problem, double gamma, Monitor& monitor) {
  Bellman bellman(problem, monitor.job());
  Array<double> v(problem.dynamics.states(), 0);
  Solution solution;
  solution.values.resize(v.size());
  const double horizon = gamma / (1 - gamma);
  for (;;) {
    const Residual residual = bellman.Apply(gamma, v, solution.values);
    const double shift = problem.dynamics.leaks ? 0 : horizon * residual.middle();
    const double radius = problem.dynamics.leaks ? residual.norm() : residual.radius();
    const double floor = (residual.rounding + 8 * kUnitRoundoff * std::abs(shift)) / (1 - gamma);
    for (double& value : solution.values) value += shift;
    solution.error_bound = (horizon * radius + floor) * (1 + 8 * kUnitRoundoff);
    solution.tolerance = monitor.Tolerance(floor, residual.magnitude);
    monitor.Proved(solution.error_bound, solution.tolerance);
    monitor.Tick();
    if (solution.error_bound <= solution.tolerance) break;
    if (radius <= residual.rounding || monitor.OutOfTime()) {
      solution.stop_reason = monitor.OutOfTime() ? StopReason::kTimeLimit : StopReason::kRounding;
      break;
    }
    v.swap(solution.values);
    if (problem.control()) FollowPolicy(problem, bellman.choice(), gamma, radius, v, monitor.job());
  }
  solution.policy = bellman.choice();
  return solution;
}

}  // namespace markval
