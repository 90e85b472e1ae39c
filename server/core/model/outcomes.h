#ifndef MARKVAL_SERVER_CORE_MODEL_OUTCOMES_H_
#define MARKVAL_SERVER_CORE_MODEL_OUTCOMES_H_

#include <cstdint>

#include "server/core/model/builder.h"
#include "server/core/model/policy.h"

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

inline PairOutcomes::PairOutcomes(const Model& model, int32_t state, uint32_t pair,
                                  const Payoff& payoff)
    : usual_{state, model.action[pair], ~state, 0, 0, payoff.of_pair[pair]} {
  const bool kept = model.outcomes.size() > 0 && !model.outcomes.columns(pair).empty();
  const SparseRows& rows = kept ? model.outcomes : model.dynamics.rows;
  const uint32_t row = kept ? pair : model.dynamics.row(pair);
  next_ = rows.columns(row).data();
  chances_ = rows.values(row);
  if (kept && !payoff.of_outcome.empty()) rewards_ = &payoff.of_outcome[rows.begin[row]];
  if (kept) return;
  shift_ = model.dynamics.shift(pair);
  if (model.endings.size() > 0) {
    ending_states_ = model.endings.columns(pair).data();
    ending_chances_ = model.endings.values(pair);
  } else if (model.dynamics.ending(pair) > 0) {
    ending_chances_ = {&model.dynamics.termination[row], 1};
  }
}

inline Transition PairOutcomes::operator[](int64_t i) const {
  Transition transition = usual_;
  if (const int64_t ending = i - std::ssize(chances_); ending >= 0) {
    transition.probability = ending_chances_[ending];
    if (ending_states_ != nullptr) transition.next_state = ~ending_states_[ending];
    return transition;
  }
  transition.next_state = next_[i] + shift_;
  transition.probability = chances_[i];
  if (rewards_ != nullptr) transition.reward = rewards_[i];
  return transition;
}

inline Transition PairOutcomes::Draw(double drawn) const {
  if (ending_chances_.empty()) return (*this)[static_cast<int64_t>(model::Draw(chances_, drawn))];
  int64_t i = 0;
  for (const int64_t last = size() - 1; i < last; ++i) {
    drawn -= i < std::ssize(chances_) ? chances_[i] : ending_chances_[i - chances_.size()];
    if (drawn < 0) break;
  }
  return (*this)[i];
}

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_OUTCOMES_H_
