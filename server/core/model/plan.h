#ifndef MARKVAL_SERVER_CORE_MODEL_PLAN_H_
#define MARKVAL_SERVER_CORE_MODEL_PLAN_H_

#include "server/core/model/policy.h"

namespace markval::inline model {

// A policy in the terms of one model: the chances of its pairs, perhaps for each stage.
class Plan {
 public:
  static absl::StatusOr<Plan> Of(const Policy& policy, const Model& model);
  // These have a run for each stage: of each state's action or -1, or of each pair's chance.
  static Plan OfActions(const Model& model, View<int32_t> actions, bool staged);
  static Plan OfChances(const Model& model, View<double> chances, bool staged);

  // 0 if it is the same at every step.
  int32_t stages() const { return staged_ ? rows_.size() : 0; }
  // The pairs that it may take, in order, and their chances.
  View<int32_t> pairs(int32_t stage) const { return rows_.columns(staged_ ? stage : 0); }
  View<double> chances(int32_t stage) const { return rows_.values(staged_ ? stage : 0); }
  // The chance of every pair.
  Array<double> Weights(int32_t stage = 0) const;
  // Each state's likeliest action at the first stage, or -1.
  Array<int32_t> Likeliest(const Model& model) const;
  Policy ToPolicy(const Model& model) const;

 private:
  Plan(const Model& model, bool staged) : pairs_(model.dynamics.pair_count()), staged_(staged) {}
  void Add(View<double> weights);

  SparseRows rows_;
  size_t pairs_;
  bool staged_;
};

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_PLAN_H_
