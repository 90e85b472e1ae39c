#ifndef MARKVAL_SERVER_CORE_QUESTION_PROPERTY_H_
#define MARKVAL_SERVER_CORE_QUESTION_PROPERTY_H_

#include "server/core/question/question.h"

// PRISM's properties, as questions.
namespace markval::question {

// Completes `posed`, whose variant is set.
absl::Status PoseProperty(const std::string& text, const Policy* policy,
                          const std::optional<bellman::Uncertainty>& uncertainty, Posed& posed,
                          Job& job);

// The solution has the property's value as that of its start.
absl::StatusOr<criteria::Solution> AnswerProperty(const Posed& posed, engine::Monitor& monitor);

}  // namespace markval::question

#endif  // MARKVAL_SERVER_CORE_QUESTION_PROPERTY_H_
