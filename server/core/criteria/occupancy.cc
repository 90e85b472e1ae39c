#include "server/core/criteria/occupancy.h"

#include <algorithm>
#include <cmath>
#include <numeric>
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

// A policy's matrix, and its closed classes.
struct Absorption {
  Absorption(const Dynamics& dynamics, const bellman::Choices& choices, engine::Monitor& monitor)
      : rows(bellman::PolicyRows(dynamics, choices, {}, {}, monitor.job())) {
    // A terminal state has a pair with no successors, and so is a closed class.
    Dynamics chain{.rows = std::move(rows), .termination = Array<double>(dynamics.states(), 0)};
    chain.transitions = chain.rows.column.size();
    for (int32_t state = 0; state < dynamics.states(); ++state) {
      chain.first_pair.push_back(state + 1);
      choices.ForEach(dynamics, state, [&](uint32_t pair, double weight) {
        chain.termination[state] += weight * dynamics.ending(pair);
      });
    }
    classes = bellman::Graph(chain, monitor.job()).ClosedClasses(Flags(dynamics.states(), 1));
    rows = std::move(chain.rows);
  }

  // Up to and including the first step into a class.
  Occupancy Visits(View<double> start, engine::Monitor& monitor) const {
    Occupancy visits{Array<double>(start.size(), 0)};
    const auto passing = [&](size_t i, numeric::RowSum& sum) {
      if (classes.of[i] < 0) sum.Add(rows, i, 1);
    };
    const SparseRows flows = numeric::Transpose(
        numeric::SumRows(rows.size(), rows.size(), rows.column.size(), monitor.job(), passing),
        monitor.job());
    Balance(flows, 1, start, visits, [] {}, monitor);
    return visits;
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
  const Absorption absorption(dynamics, choices, monitor);
  Occupancy visits = absorption.Visits(start, monitor);
  const Flags reached = numeric::Reached(absorption.rows, start);
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    double& own = visits.states[state];
    if (absorption.classes.of[state] >= 0 && !dynamics.terminal(state)) own = HUGE_VAL;
    if (!reached[state]) own = 0;
  }
  return visits;
}

Occupancy StationaryShares(const Dynamics& dynamics, const bellman::Choices& choices,
                           View<double> start, engine::Monitor& monitor) {
  const Absorption absorption(dynamics, choices, monitor);
  const Array<int32_t>& of = absorption.classes.of;
  const bool all_enter_one = absorption.classes.count == 1 && !dynamics.leaks;
  const Occupancy visits = all_enter_one ? Occupancy() : absorption.Visits(start, monitor);
  if (monitor.OutOfTime()) return Occupancy::Unknown(start.size());
  const std::vector<double> mass = all_enter_one
                                       ? std::vector{std::reduce(start.begin(), start.end())}
                                       : absorption.Totals(visits.states);

  // The rest works on the states of the classes alone.
  Array<int32_t> states;
  Array<int32_t> rank(of.size(), -1);
  for (int32_t s = 0; s < std::ssize(of); ++s) {
    if (of[s] < 0) continue;
    rank[s] = static_cast<int32_t>(states.size());
    states.push_back(s);
  }
  Occupancy shares{Array<double>(states.size(), 1), visits.error, visits.settled};
  Array<double>& x = shares.states;
  const auto normalise = [&] {
    std::vector<double> totals(mass.size(), 0);
    for (size_t i = 0; i < x.size(); ++i) totals[of[states[i]]] += x[i];
    for (size_t i = 0; i < x.size(); ++i) {
      const int32_t own = of[states[i]];
      x[i] = totals[own] > 0 ? x[i] * mass[own] / totals[own] : 0;
    }
  };
  normalise();
  Array<double> resting(x.size());  // A terminal state keeps all that enters it.
  SparseRows rows;
  for (size_t i = 0; i < x.size(); ++i) {
    resting[i] = dynamics.terminal(states[i]) ? x[i] : 0;
    for (const uint32_t entry : absorption.rows.entries(states[i]))
      rows.Append(rank[absorption.rows.column[entry]], absorption.rows.value[entry]);
    rows.EndRow();
  }
  Balance(numeric::Transpose(rows, monitor.job()), 1, resting, shares, normalise, monitor);
  Array<double> all(of.size(), 0);
  for (size_t i = 0; i < x.size(); ++i) all[states[i]] = x[i];
  x = std::move(all);
  return shares;
}

}  // namespace markval::criteria
