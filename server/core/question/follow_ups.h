#ifndef MARKVAL_SERVER_CORE_QUESTION_FOLLOW_UPS_H_
#define MARKVAL_SERVER_CORE_QUESTION_FOLLOW_UPS_H_

#include "server/core/question/question.h"

namespace markval::question {

// Adds to the solution of `query` what the question asks about its policy. With a horizon and
// choices, the solution must have every stage.
absl::Status FollowUp(const Posed& posed, const criteria::Query& query,
                      criteria::Solution& solution, engine::Monitor& monitor);

// The policy of a solution, with stages if it has several.
Plan PlanOf(const Model& model, const criteria::Solution& solution);

}  // namespace markval::question

#endif  // MARKVAL_SERVER_CORE_QUESTION_FOLLOW_UPS_H_
