#include <algorithm>
#include <cmath>

#include "server/core/belief/belief_maps.h"
#include "server/core/belief/solve_pomdp.h"
#include "server/core/limits.h"
#include "server/core/memory.h"
#include "server/core/solve/monitor.h"

namespace markval {

absl::StatusOr<PomdpSolution> SolveOnBeliefs(const FeatureSource& source,
                                             const SolveOptions& options, Job& job) {
  const Model& pomdp = *source.pomdp;
  ASSIGN_OR_RETURN(const double gamma, PomdpDiscount(pomdp, options));
  if (options.horizon) return Error(kBadOption, "features go with gamma, and not with a horizon");
  SolveOptions limited = options;
  limited.time_limit = options.time_limit.value_or(kPomdpSeconds);
  Monitor monitor(limited, job);
  const size_t states = pomdp.dynamics.states();
  const int32_t actions = pomdp.spaces->actions.size();
  ASSIGN_OR_RETURN(const Representation made,
                   MakeRepresentation(source, BeliefSpaces(states, pomdp.spaces->actions)));
  const auto* const map = dynamic_cast<const BeliefMap*>(made.features.get());
  if (map == nullptr)
    return Error(kBadOption, "solving a POMDP with features takes belief, grid:N or visited:N");
  const int32_t size = map->traits().size;
  RETURN_IF_ERROR(
      ReserveWeights(1.0 * size * actions, 32 + 16.0 * pomdp.sensor->observations.size()));

  // A row for the start, and then for each observation after each pair: its features, times its
  // chance.
  SparseRows rows;
  Encoded encoded;
  std::vector<double> point(states);
  const auto add = [&](const Belief& belief, double chance) {
    belief.Spread(point);
    map->Encode({{}, point, states}, encoded);
    encoded[0].ForEach([&](int32_t anchor, double share) {
      if (share == 0) return;
      rows.column.push_back(anchor);
      rows.value.push_back(chance * share);
    });
    rows.begin.push_back(rows.column.size());
  };
  add(Belief::Of(pomdp.start), 1);
  const double sign = options.minimize || pomdp.costs ? -1 : 1;
  Array<double> reward;
  std::vector<int32_t> first_row = {1};
  for (int32_t anchor = 0; anchor < size; ++anchor) {
    job.Poll();
    RETURN_IF_ERROR(
        ReserveMemory("the anchors' successors", 36.0 * static_cast<double>(rows.column.size())));
    const Belief belief = map->Anchor(anchor);
    for (int32_t action = 0; action < actions; ++action) {
      reward.push_back(sign * ExpectedReward(pomdp, belief, action));
      for (const Branch& branch : Branches(pomdp, belief, action))
        add(branch.belief, branch.chance);
      first_row.push_back(rows.size());
    }
  }

  PomdpSolution found{.weights = Array<double>(reward.size(), 0), .features = size};
  Array<double>& q = found.weights;
  const auto best = [&](int32_t row) {
    std::pair<double, int32_t> greatest = {-HUGE_VAL, 0};
    for (int32_t action = 0; action < actions; ++action) {
      double sum = 0;
      for (const uint32_t e : rows.entries(row))
        sum += rows.value[e] * q[rows.column[e] * actions + action];
      if (sum > greatest.first) greatest = {sum, action};
    }
    return greatest;
  };
  Solution& solution = found.solution;
  solution.tolerance = options.tolerance.value_or(1e-6);
  double remaining = 0;  // How far the limit may be.
  do {
    double change = 0;
    double largest = 0;
    for (size_t pair = 0; pair < q.size(); ++pair) {
      job.PollAt(pair);
      double value = reward[pair];
      for (int32_t row = first_row[pair]; row < first_row[pair + 1]; ++row)
        value += gamma * best(row).first;
      change = std::max(change, std::abs(value - std::exchange(q[pair], value)));
      largest = std::max(largest, std::abs(value));
    }
    remaining = (change + 1e-14 * largest) * gamma / (1 - gamma);
    monitor.Tick();
    if (change <= 1e-14 * largest || remaining <= solution.tolerance) break;
    if (monitor.OutOfTime()) solution.stop_reason = StopReason::kTimeLimit;
  } while (solution.stop_reason != StopReason::kTimeLimit);
  const auto [value, action] = best(0);
  found.action = action;
  solution.start_value = sign * value;
  // Action values are convex, so interpolating them can only overrate.
  if (map->interpolates())
    (sign > 0 ? found.upper_bound : found.lower_bound) = sign * (value + remaining);
  for (double& weight : q) weight *= sign;
  solution.error_bound = HUGE_VAL;
  solution.iterations = monitor.iterations();
  solution.seconds = monitor.seconds();
  return found;
}

}  // namespace markval
