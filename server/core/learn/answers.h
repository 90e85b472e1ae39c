#ifndef MARKVAL_SERVER_CORE_LEARN_ANSWERS_H_
#define MARKVAL_SERVER_CORE_LEARN_ANSWERS_H_

#include <optional>
#include <random>
#include <vector>

#include "server/core/learn/behaviour.h"
#include "server/core/learn/estimate.h"
#include "server/core/learn/evidence.h"
#include "server/core/learn/lanes.h"

// What can be had from an estimate: answers, actions and a policy.
namespace markval::learn {

// The fields mean what they do in QueryRequest, in session.proto.
struct Inquiry {
  bool all_states = false;
  bool q = false;
  bool weights = false;
  bool feature_model = false;
  bool estimate = false;
  States states;
  View<bool> allowed;
  View<double> chances;
  std::shared_ptr<const Policy> against;
  bool against_logged = false;
};

// The fields mean what they do in QueryResponse.
struct Answers {
  std::vector<Knowledge> states;
  Array<double> q;
  std::optional<Weights> weights;
  std::optional<approximate::FeatureModel> feature_model;
  std::optional<MeanValue> mean;
  std::string warning;
  bool controls = false;
  std::shared_ptr<const Spaces> spaces;
};

// An estimate, and what it is of.
struct Learned {
  const Estimate* estimate;  // Null if there is none yet, when it can only act.
  const LearnerOptions& options;
  std::shared_ptr<const Spaces> spaces;
  bool controls;

  absl::StatusOr<Answers> Answer(Inquiry inquiry, const Starts& starts,
                                 const Evidence::Copy& evidence, Job& job) const;

  absl::StatusOr<std::vector<Choice>> Act(const States& states, View<bool> allowed,
                                          int64_t transitions, bool greedy,
                                          std::mt19937_64& random) const;

  // The greedy policy on finite states.
  absl::StatusOr<Policy> Greedy() const;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_ANSWERS_H_
