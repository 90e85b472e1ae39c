#include "server/core/criteria/eliminated.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "server/core/bellman/derived.h"
#include "server/core/numeric/elimination.h"
#include "server/core/numeric/kernels.h"

namespace markval::criteria {

using bellman::Problem;
using engine::Monitor;

std::optional<Totals> Eliminate(const Problem& problem, double work, Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  const size_t size = dynamics.states();
  Totals totals{Array<double>(size), Array<double>(size), Array<int32_t>(size)};
  std::iota(totals.policy.begin(), totals.policy.end(), 0);
  SparseRows own_rows;
  Array<double> ending(size);
  for (size_t s = 0; s < size; ++s) ending[s] = dynamics.ending(s);
  if (!dynamics.row_of_pair.empty())
    own_rows = bellman::PolicyRows(dynamics, {totals.policy}, {}, {}, monitor.job());
  const numeric::MMatrix matrix{dynamics.row_of_pair.empty() ? dynamics.rows : own_rows, 1, ending};
  std::optional<numeric::Elimination> factors;
  if (!monitor.Interruptibly([&] {
        factors.emplace(matrix, numeric::Elimination::Limits{.work = work}, monitor.job());
      }))
    return std::nullopt;
  monitor.Spend(engine::Method::kElimination, factors->work());
  if (!factors->finished()) return std::nullopt;

  factors->Solve(problem.reward.data(), totals.values.data());
  const double relative = factors->RelativeError(numeric::RelativeRounding(dynamics.terms));
  Array<double> doubt(size);
  for (size_t s = 0; s < size; ++s)
    doubt[s] = (relative * std::abs(problem.reward[s]) + problem.reward_error) * (1 + 2 * relative);
  factors->Solve(doubt.data(), totals.errors.data());
  constexpr double kLoosest = 0.1;
  if (!(relative < kLoosest &&
        numeric::Compare(totals.errors.data(), totals.values.data(), size).norm() < HUGE_VAL))
    return std::nullopt;
  return totals;
}

// A policy that ends the episode is the best if no pair is worth more than its state's total.
std::optional<Totals> EliminatePolicies(const Problem& problem, Array<int32_t> policy, double work,
                                        Monitor& monitor) {
  constexpr int kMostPolicies = 20;
  const Dynamics& dynamics = problem.dynamics;
  const double rounding = 2 * numeric::RelativeRounding(dynamics.terms);
  for (int round = 0; round < kMostPolicies && !monitor.OutOfTime(); ++round) {
    Flags taken(dynamics.pair_count(), 0);
    for (const int32_t pair : policy) taken[pair] = 1;
    std::optional<Totals> totals =
        Eliminate(bellman::WithPairs(problem, taken, monitor.job()).problem(), work, monitor);
    if (!totals) break;
    const Array<double>& v = totals->values;
    Array<double> doubt(v.size());  // A value's error, and what it adds to the rounding of a sum.
    for (size_t s = 0; s < v.size(); ++s)
      doubt[s] = totals->errors[s] * (1 + rounding) + rounding * std::abs(v[s]);

    bool proven = true;
    bool improved = false;
    for (int32_t s = 0; s < dynamics.states(); ++s) {
      monitor.job().PollAt(s);
      double to_beat = v[s] + doubt[s];
      for (const uint32_t pair : dynamics.pairs(s)) {
        if (taken[pair]) continue;
        const double reward = problem.reward[pair];
        const double q = reward + dynamics.rows.Times(dynamics.row(pair), v.data());
        const double error = dynamics.rows.Times(dynamics.row(pair), doubt.data()) +
                             rounding * std::abs(reward) + problem.reward_error +
                             std::numeric_limits<double>::min();
        proven &= q + error < v[s] - doubt[s];
        if (!(q - error > to_beat)) continue;
        to_beat = q - error;
        policy[s] = static_cast<int32_t>(pair);
        improved = true;
      }
    }
    if (proven)
      return Totals{std::move(totals->values), std::move(totals->errors), std::move(policy)};
    if (!improved) break;
  }
  return std::nullopt;
}

}  // namespace markval::criteria
