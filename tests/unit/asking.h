#ifndef MARKVAL_TESTS_UNIT_ASKING_H_
#define MARKVAL_TESTS_UNIT_ASKING_H_

#include <memory>

#include "server/core/question/question.h"

namespace markval {

using SolveOptions = question::Options;

// Asks a question as a client would.
inline absl::StatusOr<question::Result> Asked(const Model& model, const SolveOptions& options,
                                              Job& job) {
  const std::shared_ptr<const Model> unowned(std::shared_ptr<void>(), &model);
  ASSIGN_OR_RETURN(const question::Posed posed, question::Pose(unowned, options, job));
  return question::Answer(posed, {options.tolerance, options.time_limit}, job);
}

}  // namespace markval

#endif  // MARKVAL_TESTS_UNIT_ASKING_H_
