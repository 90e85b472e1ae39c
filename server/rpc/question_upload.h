#ifndef MARKVAL_SERVER_RPC_QUESTION_UPLOAD_H_
#define MARKVAL_SERVER_RPC_QUESTION_UPLOAD_H_

#include "markval/v1/solve.pb.h"
#include "server/core/question/sweep.h"
#include "server/rpc/table_upload.h"

namespace markval {

// Gathers the chunks of a Question.
class QuestionUpload {
 public:
  // Takes the options of the first, which must then be added like the others.
  absl::Status Begin(const v1::Question& first);
  absl::Status Add(const v1::Question& chunk);

  // Without its arrays.
  v1::Question& question() { return question_; }
  // Each of these is called once, and its result refers to this.
  absl::StatusOr<question::Options> TakeOptions();
  absl::StatusOr<question::Draws> TakeDraws();

 private:
  v1::Question question_;
  std::optional<rules::Formulas> target_;
  TableUpload terminal_values_{"terminal_values"};
  TableUpload feature_table_{"feature_table"};
  TableUpload state_weights_{"state_weights"};
  TableUpload initial_values_{"initial_values"};
  TableUpload reward_table_{"the table of rewards"};
  TableUpload stage_table_{"the table of stages"};
  TableUpload draw_table_{"the table of draws"};
  NumbersUpload rewards_;
  NumbersUpload probabilities_;
  NumbersUpload varied_;
  NumbersUpload varied_mixture_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_QUESTION_UPLOAD_H_
