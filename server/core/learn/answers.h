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
  View<int32_t> against_actions;
  bool rules = false;
  bool kept_states = false;
};

// The fields mean what they do in QueryResponse.
struct Answers {
  std::vector<Knowledge> states;
  Array<double> q;
  std::optional<Weights> weights;
  std::optional<approximate::FeatureModel> feature_model;
  std::optional<MeanValue> mean;
  std::optional<ShortRules> rules;
  Array<double> kept_states;
  std::string warning;
  bool controls = false;
  std::shared_ptr<const Spaces> spaces;
};

// Random actions that are kept up for a while, which go much further than single ones (Dabney,
// Ostrovski and Barreto 2021). A place among the states that are acted on at once stands for a
// lane.
class HeldActions {
 public:
  // Replaces some of the choices, which had no exploration of their own.
  void Explore(std::span<Choice> choices, int32_t actions, View<bool> allowed, double fading,
               std::mt19937_64& random);

 private:
  struct Held {
    int32_t action = 0;
    int32_t steps = 0;
  };
  std::vector<Held> held_;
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
