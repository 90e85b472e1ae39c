#ifndef MARKVAL_SERVER_CORE_QUESTION_SWEEP_H_
#define MARKVAL_SERVER_CORE_QUESTION_SWEEP_H_

#include "server/core/question/question.h"

// One question for each of many draws of a model's numbers.
namespace markval::question {

// The fields mean what they do in Question, in solve.proto.
struct Draws {
  int32_t count = 0;
  std::vector<Numbers> mixture;
  std::shared_ptr<const features::FeatureTable> table;
};

struct Sweep {
  criteria::Solution summary;
  std::vector<std::pair<std::string, Array<double>>> columns;  // As `draws`, in Answer.
};

// The arrays of the options' changes have the draw as their first axis.
absl::StatusOr<Sweep> AnswerDraws(const std::shared_ptr<const Model>& model, Options options,
                                  Draws draws, engine::Effort effort, Job& job);

}  // namespace markval::question

#endif  // MARKVAL_SERVER_CORE_QUESTION_SWEEP_H_
