#include "server/core/learn/near_data.h"

#include <cmath>
#include <utility>

#include "server/core/learn/trials.h"

namespace markval::learn {
namespace {

// An estimate whose greedy actions are near their data.
class NearData final : public Estimate {
 public:
  NearData(const Setup& setup, std::shared_ptr<const Estimate> estimate,
           std::shared_ptr<const Trials> trials)
      : setup_(setup), estimate_(std::move(estimate)), trials_(std::move(trials)) {}

  void Assess(const States& states, bool exploring, std::span<Knowledge> known,
              std::span<double> q) const override {
    if (exploring) return estimate_->Assess(states, exploring, known, q);
    const size_t actions = trials_->actions();
    std::vector<double> own(q.empty() ? states.size() * actions : 0);
    if (q.empty()) q = own;
    estimate_->Assess(states, exploring, known, q);
    for (size_t i = 0; i < known.size(); ++i) {
      const std::span<double> row = q.subspan(i * actions, actions);
      trials_->Strike(states.Part(i, 1), row);
      if (known[i].action >= 0 && std::isnan(row[known[i].action]))
        known[i] = Greedy(row, setup_.sign(), known[i].coverage);
    }
  }

  absl::StatusOr<std::shared_ptr<const Estimate>> Judged(Job& job) const override {
    ASSIGN_OR_RETURN(auto judged, estimate_->Judged(job));
    return judged ? std::make_shared<NearData>(setup_, std::move(judged), trials_) : nullptr;
  }

  absl::StatusOr<MeanValue> Mean(const Start& start, Baseline against, Job& job) const override {
    ASSIGN_OR_RETURN(MeanValue mean, estimate_->Mean(start, against, job));
    ASSIGN_OR_RETURN(const MeanValue anywhere, estimate_->Estimate::Mean(start, {}, job));
    ASSIGN_OR_RETURN(const MeanValue near, Estimate::Mean(start, {}, job));
    if (near.value != anywhere.value) mean.value += near.value - anywhere.value;
    return mean;
  }

  absl::StatusOr<Weights> weights() const override { return estimate_->weights(); }
  absl::StatusOr<approximate::FeatureModel> feature_model(Job& job) const override {
    return estimate_->feature_model(job);
  }
  absl::StatusOr<Model> model(Job& job) const override { return estimate_->model(job); }

 private:
  const Setup& setup_;
  const std::shared_ptr<const Estimate> estimate_;
  const std::shared_ptr<const Trials> trials_;
};

class Keeper final : public Learner {
 public:
  Keeper(const std::shared_ptr<const Setup>& setup, std::unique_ptr<Learner> learner)
      : Learner(setup),
        learner_(std::move(learner)),
        trials_(std::make_shared<Trials>(setup->box)),
        current_(*setup, {learner_, learner_->current()}, trials_) {}

  bool controls() const override { return true; }
  bool learns_anchors() const override { return learner_->learns_anchors(); }
  std::string guarantee() const override { return learner_->guarantee(); }

  absl::Status Grow(int32_t features, int32_t actions) override {
    trials_->Grow(actions);
    return learner_->Grow(features, actions);
  }
  void Learn(const Steps& steps, Health& health) override {
    for (size_t i = 0; noting_ && i < steps.size(); ++i)
      trials_->Add(steps.state.Part(i, 1), steps.action[i]);
    learner_->Learn(steps, health);
  }

  const Estimate* current() const override {
    return learner_->current() != nullptr ? &current_ : nullptr;
  }
  Fit BeginFit() override {
    return [setup = shared_setup(), fit = learner_->BeginFit(),
            trials = std::make_shared<const Trials>(*trials_)](
               Job& job) -> absl::StatusOr<std::shared_ptr<const Estimate>> {
      ASSIGN_OR_RETURN(auto estimate, fit(job));
      return std::make_shared<NearData>(*setup, std::move(estimate), trials);
    };
  }

  void Exchange(Archive& archive) override {
    learner_->Exchange(archive);
    // Trials that began later than the learning would take its older actions for untried.
    if (archive.loading()) noting_ = archive.Has("trials");
    if (noting_) archive("trials", *trials_);
  }

 private:
  const std::shared_ptr<Learner> learner_;
  const std::shared_ptr<Trials> trials_;
  const NearData current_;
  bool noting_ = true;
};

}  // namespace

std::unique_ptr<Learner> KeepingNearData(const std::shared_ptr<const Setup>& setup,
                                         std::unique_ptr<Learner> learner) {
  const Setup& s = *setup;
  const bool on_anchors = learner->controls() && s.method != "sarsa" && !s.semi_gradient;
  if (!on_anchors || !Trials::Coarse(s) || s.initial_weights) return learner;
  return std::make_unique<Keeper>(setup, std::move(learner));
}

}  // namespace markval::learn
