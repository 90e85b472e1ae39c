#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/bellman/nested_operator.h"
#include "server/core/criteria/discounted.h"
#include "server/core/pomdp/belief_maps.h"
#include "server/core/pomdp/solve_pomdp.h"

namespace markval::pomdp {

absl::StatusOr<PomdpSolution> Solve(const Model& pomdp, const AnchorQuery& query,
                                    engine::Monitor& monitor) {
  const size_t states = pomdp.dynamics.states();
  const int32_t actions = pomdp.spaces->actions.size();
  ASSIGN_OR_RETURN(const features::Representation made,
                   features::MakeRepresentation(
                       query.features, BeliefSpaces(states, pomdp.spaces->actions), MakeBeliefMap));
  const auto* const map = dynamic_cast<const BeliefMap*>(made.features.get());
  if (map == nullptr)
    return Error(kBadOption, "solving a POMDP with features takes belief, grid:N or visited:N");
  const int32_t size = map->traits().size;
  RETURN_IF_ERROR(
      ReserveWeights(1.0 * size * actions, 32 + 16.0 * pomdp.sensor->observations.size()));

  // The points are the start, and the belief after each observation that follows each anchor and
  // action. Each has an option for every action.
  bellman::NestedProblem nested;
  features::Encoded encoded;
  std::vector<double> point(states);
  const auto add_point = [&](const Belief& belief) {
    belief.Spread(point);
    map->Encode({{}, point, states}, encoded);
    for (int32_t action = 0; action < actions; ++action) {
      encoded[0].ForEach([&](int32_t anchor, double share) {
        if (share != 0) nested.options.Append(anchor * actions + action, share);
      });
      nested.options.EndRow();
    }
    nested.first_option.push_back(nested.options.size());
    return static_cast<int32_t>(nested.first_option.size()) - 2;
  };
  add_point(Belief::Of(pomdp.start));
  const double sign = query.minimize ? -1 : 1;
  for (int32_t anchor = 0; anchor < size; ++anchor) {
    monitor.job().Poll();
    RETURN_IF_ERROR(ReserveMemory("the anchors' successors",
                                  36.0 * static_cast<double>(nested.options.column.size())));
    const Belief belief = map->Anchor(anchor);
    for (int32_t action = 0; action < actions; ++action) {
      nested.reward.push_back(sign * ExpectedReward(pomdp, belief, action));
      for (const Branch& branch : Branches(pomdp, belief, action))
        nested.leads.Append(add_point(branch.belief), branch.chance);
      nested.leads.EndRow();
    }
  }

  bellman::NestedOperator backup(nested, monitor.job());
  criteria::Solution limit = criteria::SolveDiscounted(backup, query.gamma, monitor);
  PomdpSolution found{.weights = std::move(limit.values), .features = size};
  const auto at_start = [&](int32_t action) {
    return nested.options.Times(action, found.weights.data());
  };
  found.action = std::ranges::max(std::views::iota(0, actions), {}, at_start);
  const double value = at_start(*found.action);
  // Action values are convex, so interpolating them can only overrate. The beliefs and their shares
  // are rounded too.
  const double largest =
      numeric::Compare(nullptr, found.weights.data(), found.weights.size()).norm();
  const double rounding =
      numeric::RelativeRounding(4.0 * static_cast<double>(states)) * largest / (1 - query.gamma);
  if (map->interpolates())
    (sign > 0 ? found.upper_bound : found.lower_bound) =
        sign * (value + limit.error_bound + rounding);
  for (double& weight : found.weights) weight *= sign;
  found.solution = {.stop_reason = limit.stop_reason,
                    .error_bound = HUGE_VAL,
                    .tolerance = limit.tolerance,
                    .start_value = sign * value};
  found.solution.TakeCounts(monitor);
  return found;
}

}  // namespace markval::pomdp
