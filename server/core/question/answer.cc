#include <utility>

#include "server/core/question/property.h"
#include "server/core/question/question.h"

namespace markval::question {

absl::StatusOr<Result> Answer(const Posed& posed, engine::Effort effort, Job& job) {
  const Model& model = *posed.variant.model;
  constexpr double kPomdpSeconds = 60;  // Its bounds may never meet, so it has a limit by default.
  if (model.sensor && !effort.time_limit) effort.time_limit = kPomdpSeconds;
  engine::Monitor monitor(std::move(effort), job);
  // Each kind of query has a Solve in its own namespace.
  const auto solve = [&](const auto& query) -> absl::StatusOr<Result> {
    ASSIGN_OR_RETURN(auto found, Solve(model, query, monitor));
    return found;
  };
  if (posed.property) return AnswerProperty(posed, monitor);
  return std::visit(solve, posed.question);
}

}  // namespace markval::question
