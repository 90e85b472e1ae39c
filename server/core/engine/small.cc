#include "server/core/engine/small.h"

#include <algorithm>
#include <cmath>

#include "server/core/numeric/elimination.h"

namespace markval::engine {
namespace {

// A chance of stopping that no value can notice. It makes a policy that never ends merely terrible.
constexpr double kLeastStopping = 1e-40;
constexpr int kMostPolicies = 200;  // Rounding could otherwise make policies alternate.

// Switches each state to its best pair, if that gains more than rounding. Returns whether any did.
bool Improve(const bellman::Problem& problem, double gamma, const Array<double>& v,
             Array<int32_t>& choice) {
  const Dynamics& dynamics = problem.dynamics;
  bool changed = false;
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    const auto value = [&](uint32_t pair) {
      return problem.reward[pair] + gamma * dynamics.rows.Times(dynamics.row(pair), v.data());
    };
    double best = choice[state] < 0 ? -HUGE_VAL : value(choice[state]);
    if (choice[state] >= 0) best += 4 * numeric::kUnitRoundoff * std::abs(best);
    for (const uint32_t pair : dynamics.pairs(state)) {
      const double own = value(pair);
      if (!(own > best)) continue;
      best = own;
      choice[state] = static_cast<int32_t>(pair);
      changed = true;
    }
  }
  return changed;
}

}  // namespace

Array<double> SolveSmall(const bellman::Problem& problem, double gamma, Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  const int32_t size = dynamics.states();
  Array<double> v(size, 0);
  Array<double> reward(size);
  Array<double> stopping(size);
  Array<int32_t> choice(size, -1);
  const bellman::Choices choices{choice, problem.weights};
  for (int policies = 0; policies < kMostPolicies; ++policies) {
    if (problem.control() ? !Improve(problem, gamma, v, choice) : policies > 0) break;
    for (int32_t state = 0; state < size; ++state) {
      double ending = dynamics.terminal(state) ? 1 : 0;
      reward[state] = 0;
      choices.ForEach(dynamics, state, [&](uint32_t pair, double weight) {
        reward[state] += weight * problem.reward[pair];
        ending += weight * dynamics.ending(pair);
      });
      stopping[state] = 1 - gamma + gamma * ending + kLeastStopping;
    }
    const SparseRows rows = bellman::PolicyRows(dynamics, choices, {}, {}, monitor.job());
    const numeric::Elimination factors({rows, gamma, stopping}, {}, monitor.job());
    factors.Solve(reward.data(), v.data());
    monitor.Spend(Method::kElimination, factors.work() + static_cast<double>(dynamics.transitions));
  }
  return v;
}

}  // namespace markval::engine
