#ifndef MARKVAL_SERVER_RPC_ANSWERS_H_
#define MARKVAL_SERVER_RPC_ANSWERS_H_

#include "absl/functional/function_ref.h"
#include "markval/v1/solve.pb.h"
#include "server/core/learn/estimate.h"
#include "server/core/question/sweep.h"

namespace markval {

// The answer to any kind of question.
struct Found {
  void Keep(question::Result result);
  void KeepFirstStage();
  // Null if it has none that is worth keeping.
  std::shared_ptr<const Policy> BestPolicy() const;

  std::shared_ptr<const Model> model;
  criteria::Solution solution;
  // These two have given their `solution` to the above.
  std::optional<approximate::Approximation> approximation;
  std::optional<pomdp::PomdpSolution> hidden;
  learn::Weights weights;
  decltype(question::Sweep::columns) draws;
  std::string page;
  bool timed = false;  // It is of a property with bounds on time.
};

// Gives `send` each message of the answer in turn.
absl::Status SendAnswer(const Found& found, const v1::Question& question,
                        absl::FunctionRef<absl::Status(v1::Answer&)> send);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_ANSWERS_H_
