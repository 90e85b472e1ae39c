#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/engine/ranks.h"
#include "server/core/question/follow_ups.h"
#include "server/core/question/property.h"
#include "server/core/question/question.h"

namespace markval::question {
namespace {

// The true value lies between the worst case and the best.
absl::Status AddInterval(const Model& model, criteria::Query query, criteria::Solution& solution,
                         engine::Monitor& monitor) {
  query.uncertainty->optimistic = !query.uncertainty->optimistic;
  query.uncertainty->adversary = false;
  ASSIGN_OR_RETURN(const criteria::Solution other, Solve(model, query, monitor));
  solution.Inherit(other);
  if (!other.start_value) return absl::OkStatus();
  const auto [low, high] = std::minmax(*solution.start_value, *other.start_value);
  const double error = std::max(solution.headline_error(), other.headline_error());
  solution.interval = {low - error, high + error};
  return absl::OkStatus();
}

// Follow-ups need the policy of every stage.
absl::StatusOr<criteria::Solution> AnswerPlain(const Posed& posed, engine::Monitor& monitor) {
  const Model& model = *posed.variant.model;
  criteria::Query query = std::get<criteria::Query>(posed.question);
  bool keeps_stages = true;
  std::visit(
      [&](auto& criterion) {
        if constexpr (requires { criterion.stages; }) {
          if (posed.follow_ups.any() && !query.evaluates() && model.dynamics.HasChoices() &&
              StepsOf(query.criterion) > 0)
            keeps_stages = std::exchange(criterion.stages, true);
        }
      },
      query.criterion);
  ASSIGN_OR_RETURN(criteria::Solution solution, Solve(model, query, monitor));
  if (query.uncertainty && query.uncertainty->confidence && solution.start_value)
    RETURN_IF_ERROR(AddInterval(model, query, solution, monitor));
  RETURN_IF_ERROR(FollowUp(posed, query, solution, monitor));
  if (!keeps_stages) solution.KeepFirstStage(model);
  return solution;
}

// The share of the default tolerance that a query gets. That is absolute, and so would prove
// nothing about small rewards.
double ShareOfTolerance(const Model& model, const criteria::Query& query,
                        const engine::Monitor& monitor) {
  constexpr double kSmallReward = 0.01;
  constexpr double kLeastShare = 1e-270;
  if (std::holds_alternative<criteria::Reach>(query.criterion) || StepsOf(query.criterion) > 0)
    return 1;
  double largest = 0;
  for (const double reward : query.payoff(model).of_pair) {
    largest = std::max(largest, std::abs(reward));
    if (largest >= kSmallReward) break;
  }
  largest = Join({.magnitude = largest}, monitor).magnitude;
  return largest == 0 || largest >= kSmallReward ? 1
                                                 : std::max(largest / kSmallReward, kLeastShare);
}

}  // namespace

absl::StatusOr<criteria::Solution> AnswerExactly(const Posed& posed, engine::Monitor& monitor) {
  const Model& model = *posed.variant.model;
  const auto* const constrained = std::get_if<criteria::ConstrainedQuery>(&posed.question);
  const criteria::Query& query =
      constrained != nullptr ? constrained->query : std::get<criteria::Query>(posed.question);
  const auto answer = [&] {
    return posed.property           ? AnswerProperty(posed, monitor)
           : constrained != nullptr ? Solve(model, *constrained, monitor)
                                    : AnswerPlain(posed, monitor);
  };
  const double share =
      monitor.effort().tolerance || posed.property ? 1 : ShareOfTolerance(model, query, monitor);
  ASSIGN_OR_RETURN(criteria::Solution solution, monitor.Tightened(share, answer));
  if (constrained != nullptr) RETURN_IF_ERROR(FollowUp(posed, query, solution, monitor));
  if (std::holds_alternative<criteria::RewardUntil>(query.criterion) && !posed.property &&
      !query.minimize && !query.evaluates() && std::ranges::count(solution.values, HUGE_VAL) > 0) {
    solution.notes.emplace_back(
        "a value is infinite where some policy may miss the target; for the least cost of reaching "
        "it, minimize");
  }
  solution.TakeCounts(monitor);
  return solution;
}

absl::StatusOr<Result> Answer(const Posed& posed, engine::Effort effort, Job& job) {
  const Model& model = *posed.variant.model;
  constexpr double kPomdpSeconds = 60;  // Its bounds may never meet, so it has a limit by default.
  if (model.sensor && !effort.time_limit) effort.time_limit = kPomdpSeconds;
  engine::Monitor monitor(std::move(effort), job);
  // Each kind of query has a Solve in its own namespace.
  const auto solve = [&](const auto& query) -> absl::StatusOr<Result> {
    if constexpr (std::is_same_v<decltype(Solve(model, query, monitor)),
                                 absl::StatusOr<criteria::Solution>>) {
      return AnswerExactly(posed, monitor);
    } else {
      return Solve(model, query, monitor);
    }
  };
  return std::visit(solve, posed.question);
}

}  // namespace markval::question
