#include "server/core/criteria/occupancy.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "server/core/bellman/graph.h"
#include "server/core/bellman/problem.h"
#include "server/core/engine/linear_solver.h"

namespace markval::criteria {
namespace {

// Improves the `states` of an occupancy towards x = b + gamma * flows x, calling `adjust` after
// each round, and adds to its error the sum of the amounts by which it misses that. As in
// Relaxation, a nearby discount keeps rounds regular; it comes nearer where the chain is slow.
void Balance(const SparseRows& flows, double gamma, View<double> b, Occupancy& occupancy,
             absl::FunctionRef<void()> adjust, engine::Monitor& monitor) {
  Array<double>& x = occupancy.states;
  engine::LinearSolver::Memory memory;
  std::optional<engine::LinearSolver> solver;
  for (double last = HUGE_VAL, epsilon = 0x1p-30;;) {
    Array<double> miss(x.size());
    numeric::Multiply(flows, x, miss, monitor.job());
    double sum = 0;
    double largest = 0;
    double rounding = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      miss[i] = b[i] + gamma * miss[i] - x[i];
      sum += std::abs(miss[i]);
      largest = std::max(largest, std::abs(miss[i]));
      rounding +=
          numeric::RelativeRounding(static_cast<double>(flows.columns(i).size())) * (x[i] + b[i]);
    }
    if (!(sum < std::exchange(last, sum) / 2)) {
      epsilon = gamma > 1 - epsilon ? epsilon / 128 : 0;
      solver.reset();
    }
    if (sum <= rounding || epsilon < 0x1p-44 || monitor.OutOfTime()) {
      occupancy.error += sum + rounding;
      occupancy.settled &= sum <= 1000 * rounding;
      return;
    }
    if (!solver) {
      solver.emplace(bellman::Transitions(flows, /*stochastic=*/false, monitor.job()),
                     std::min(gamma, 1 - epsilon), memory, monitor);
    }
    const Array<double> step =
        solver->Solve(std::move(miss), {largest * std::max(1e-6, rounding / sum / 4)}).x;
    for (size_t i = 0; i < x.size(); ++i) x[i] = std::max(x[i] + step[i], 0.0);
    adjust();
  }
}

// The transposed transitions of the states that `keep` accepts.
template <typename Keep>
SparseRows Flows(const SparseRows& rows, const Keep& keep, Job& job) {
  return numeric::Transpose(numeric::SumRows(rows.size(), rows.size(), rows.column.size(), job,
                                             [&](size_t i, numeric::RowSum& sum) {
                                               if (keep(i)) sum.Add(rows, i, 1);
                                             }),
                            job);
}

// A policy's closed classes, and the visits up to and including the first step into one.
struct Absorption {
  Absorption(const Dynamics& dynamics, const bellman::Choices& choices, View<double> start,
             engine::Monitor& monitor)
      : rows(bellman::PolicyRows(dynamics, choices, {}, {}, monitor.job())),
        visits{Array<double>(start.size(), 0)} {
    // A terminal state has a pair with no successors, and so is a closed class.
    Dynamics chain{.rows = std::move(rows), .termination = Array<double>(start.size(), 0)};
    chain.transitions = chain.rows.column.size();
    for (int32_t state = 0; state < dynamics.states(); ++state) {
      chain.first_pair.push_back(state + 1);
      choices.ForEach(dynamics, state, [&](uint32_t pair, double weight) {
        chain.termination[state] += weight * dynamics.ending(pair);
      });
    }
    classes = bellman::Graph(chain, monitor.job()).ClosedClasses(Flags(start.size(), 1));
    rows = std::move(chain.rows);
    const SparseRows flows =
        Flows(rows, [&](size_t i) { return classes.of[i] < 0; }, monitor.job());
    Balance(flows, 1, start, visits, [] {}, monitor);
  }

  // The sum of x over each class.
  std::vector<double> Totals(const Array<double>& x) const {
    std::vector<double> totals(classes.count, 0);
    for (size_t i = 0; i < x.size(); ++i) {
      if (classes.of[i] >= 0) totals[classes.of[i]] += x[i];
    }
    return totals;
  }

  SparseRows rows;
  bellman::Components classes;
  Occupancy visits;
};

}  // namespace

Occupancy ExpectedVisits(const Dynamics& dynamics, const bellman::Choices& choices,
                         View<double> start, double gamma, engine::Monitor& monitor) {
  if (gamma < 1) {
    Occupancy visits{Array<double>(start.size(), 0)};
    const SparseRows flows = numeric::Transpose(
        bellman::PolicyRows(dynamics, choices, {}, {}, monitor.job()), monitor.job());
    Balance(flows, gamma, start, visits, [] {}, monitor);
    visits.error =
        (visits.error + numeric::RelativeRounding(dynamics.terms) / (1 - gamma)) / (1 - gamma);
    return visits;
  }
  Absorption absorption(dynamics, choices, start, monitor);
  const Flags reached = numeric::Reached(absorption.rows, start);
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    double& visits = absorption.visits.states[state];
    if (absorption.classes.of[state] >= 0 && !dynamics.terminal(state)) visits = HUGE_VAL;
    if (!reached[state]) visits = 0;
  }
  return std::move(absorption.visits);
}

Occupancy StationaryShares(const Dynamics& dynamics, const bellman::Choices& choices,
                           View<double> start, engine::Monitor& monitor) {
  const Absorption absorption(dynamics, choices, start, monitor);
  if (monitor.OutOfTime()) return Occupancy::Unknown(start.size());
  const Array<int32_t>& of = absorption.classes.of;
  const std::vector<double> mass = absorption.Totals(absorption.visits.states);
  Occupancy shares{Array<double>(of.size(), 1), absorption.visits.error, absorption.visits.settled};
  Array<double>& x = shares.states;
  const auto normalise = [&] {
    const std::vector<double> totals = absorption.Totals(x);
    for (size_t i = 0; i < x.size(); ++i) {
      x[i] = of[i] >= 0 && totals[of[i]] > 0 ? x[i] * mass[of[i]] / totals[of[i]] : 0;
    }
  };
  normalise();
  Array<double> resting(x.size(), 0);  // A terminal state keeps all that enters it.
  for (size_t i = 0; i < x.size(); ++i) resting[i] = dynamics.terminal(i) ? x[i] : 0;
  const SparseRows flows =
      Flows(absorption.rows, [&](size_t i) { return of[i] >= 0; }, monitor.job());
  Balance(flows, 1, resting, shares, normalise, monitor);
  return shares;
}

}  // namespace markval::criteria
