#ifndef MARKVAL_SERVER_CORE_MODEL_OUTCOMES_H_
#define MARKVAL_SERVER_CORE_MODEL_OUTCOMES_H_

#include <cstdint>

#include "server/core/model/builder.h"

// A model as a list of transitions, each with its own reward.
namespace markval::inline model {

struct Transition {
  int32_t state;
  int32_t action;
  int32_t next_state;  // Its complement, which is negative, where the transition terminates.
  uint32_t row;        // Where it stood in its input.
  double probability;
  double reward;

  bool terminated() const { return next_state < 0; }
  int32_t reached() const { return next_state < 0 ? ~next_state : next_state; }
};

// Builds a model a pair at a time, and keeps the transitions that their means would lose. With
// rates, a reward is paid at each jump, so one for each unit of time is that of a self-loop at
// rate 1.
class OutcomeBuilder {
 public:
  explicit OutcomeBuilder(ModelBuilder builder, bool keeps_all = false)
      : builder_(std::move(builder)), keeps_all_(keeps_all) {}

  // All the transitions of one pair, which comes after those before in state or else in action.
  absl::Status Add(View<Transition> rows);
  absl::StatusOr<Model> Finish() &&;

 private:
  absl::Status Check(const Transition& row) const;

  ModelBuilder builder_;
  const bool keeps_all_;
  SparseRows kept_;
  Array<double> kept_reward_;
  Array<int32_t> next_state_;
  Array<double> probability_;
};

// Sorts the transitions by pair and, if there are any, builds the model from them alone. An error
// about one pair has the `row` of one of its transitions.
absl::StatusOr<Model> BuildFromTransitions(Array<Transition>& transitions, ModelBuilder builder,
                                           bool keep_all = false);

// The transitions of one pair. Where the model was given only an expected reward, each pays that.
// It takes shifts.
class PairOutcomes {
 public:
  PairOutcomes(const Model& model, int32_t state, uint32_t pair)
      : PairOutcomes(model, state, pair, model.PayoffOf(0)) {}
  PairOutcomes(const Model& model, int32_t state, uint32_t pair, const Payoff& payoff);

  int64_t size() const { return std::ssize(chances_) + std::ssize(ending_chances_); }
  Transition operator[](int64_t i) const;
  // The transition that a number from [0, 1) picks.
  Transition Draw(double drawn) const;

 private:
  const Transition usual_;
  const int32_t* next_;
  View<double> chances_;
  const double* rewards_ = nullptr;
  int32_t shift_ = 0;
  const int32_t* ending_states_ = nullptr;  // Null where it ends in its own state.
  View<double> ending_chances_;
};

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_OUTCOMES_H_
