#include "server/core/learn/greedy_rule.h"

#include <mutex>

namespace markval::learn {
namespace {

struct GreedyRule final : Rule {
  void Act(const States& points, int32_t* actions) const override {
    std::ranges::transform(Assess(points, {}), actions, &Knowledge::action);
  }

  int32_t BestAllowed(const States& point, View<bool> allowed) const override {
    std::vector<double> q(trainer->spaces()->actions.size());
    Assess(point, q);
    for (size_t a = 0; a < q.size(); ++a) q[a] = allowed[a] ? q[a] : NAN;
    return Greedy(q, trainer->setup().sign(), 0).action;
  }

  std::vector<Knowledge> Assess(const States& points, std::span<double> q) const {
    Array<double> copy;
    std::vector<Knowledge> known(points.size());
    std::unique_lock lock(mutex, std::defer_lock);
    if (!trainer->setup().representation.linear()) lock.lock();
    estimate().Assess(trainer->spaces()->box.Clamp(points, copy), /*exploring=*/false, known, q);
    return known;
  }

  const Estimate& estimate() const { return fitted ? *fitted : *trainer->learner().current(); }

  std::unique_ptr<Trainer> trainer;
  std::shared_ptr<const Estimate> fitted;
  mutable std::mutex mutex;  // A network has scratch space.
};

}  // namespace

absl::StatusOr<Policy> MakeGreedyRule(std::unique_ptr<Trainer> trainer, Job& job) {
  const auto rule = std::make_shared<GreedyRule>();
  if (trainer->learner().current() == nullptr) {
    ASSIGN_OR_RETURN(rule->fitted, trainer->learner().BeginFit()(job));
  }
  rule->of_beliefs = trainer->tracker() != nullptr;
  rule->features = trainer->setup().features.spec;
  rule->trainer = std::move(trainer);
  ASSIGN_OR_RETURN(Weights weights, rule->estimate().weights());
  rule->feature_count = weights.features;
  rule->weights = std::move(weights.values);
  return Policy{.spaces = rule->trainer->spaces(), .rule = rule};
}

const Trainer* TrainerOf(const Policy& policy) {
  const auto* rule = dynamic_cast<const GreedyRule*>(policy.rule.get());
  return rule == nullptr ? nullptr : rule->trainer.get();
}

}  // namespace markval::learn
