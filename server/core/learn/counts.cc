// The method `model`: count what was seen, and solve the model that the counts estimate. With
// features, a transition from x to y counts x[i] * y[j] times from anchor i to anchor j.

#include <numeric>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/learn/anchor_table.h"
#include "server/core/learn/counted.h"

namespace markval::learn {
namespace {

class Counts final : public Learner {
 public:
  using Learner::Learner;

  bool learns_anchors() const override { return controls(); }
  bool controls() const override { return !setup().policy; }

  std::string guarantee() const override {
    if (!setup().map().traits().table) {
      return "converges to the values of a model over anchors, which depends on the behaviour";
    }
    return controls() ? "converges to the optimal action values, if every action keeps being tried "
                        "in every state"
                      : "converges to the policy's values, if the data keeps trying every action "
                        "that it takes";
  }

  absl::Status Grow(int32_t features, int32_t actions) override {
    const bool table = setup().map().traits().table;
    RETURN_IF_ERROR(ReserveWeights(features, 200));
    if (!table) RETURN_IF_ERROR(ReserveWeights(1.0 * features * actions, 40));
    if (!table && setup().policy) Widen(intended_, actions_, features, actions);
    features_ = features;
    actions_ = actions;
    return tallies_.Grow(features, actions);
  }

  void Learn(const Steps& steps, Health& /*health*/) override {
    if (!setup().map().traits().table) return LearnAnchors(steps);
    for (size_t i = 0; i < steps.size(); ++i) AddOutcome(steps, i, tallies_);
  }

  Fit BeginFit() override {
    return [setup = shared_setup(), policy = AnchorPolicy(), states = features_, actions = actions_,
            copy = tallies_.Take()](Job& job) -> absl::StatusOr<std::shared_ptr<const Estimate>> {
      return FitCounts(setup, Samples::Of(copy, states), actions, policy.get(), job);
    };
  }

  void Exchange(Archive& archive) override {
    archive("tallies", tallies_);
    archive.Fixed("intended", intended_);
    if (archive.loading()) archive.Require(tallies_.Within(features_, actions_), "tallies");
  }

 private:
  void LearnAnchors(const Steps& steps) {
    constexpr double kNegligible = 1e-12;  // A share that is only rounding.
    setup().map().Encode(steps.state, rows_);
    setup().map().Encode(steps.next_state, next_rows_);
    if (setup().policy) setup().policy->Chances(steps.state, actions_, chances_);
    for (size_t i = 0; i < steps.size(); ++i) {
      const features::Row next = next_rows_[i];
      rows_[i].ForEach([&](int32_t from, double share) {
        if (share < kNegligible) return;
        const auto add = [&](int32_t to, double part) {
          if (part >= kNegligible)
            tallies_.Add({from, steps.action[i], to}, share * part, steps.reward[i]);
        };
        steps.Terminated(i) || next.size == 0 ? add(Outcome::kEnd, 1) : next.ForEach(add);
        if (!setup().policy) return;
        for (const uint32_t e : chances_.entries(i)) {
          intended_[from * actions_ + chances_.column[e]] += share * chances_.value[e];
        }
      });
    }
  }

  // At an anchor, the policy does what it would on average in the states seen around it.
  std::shared_ptr<const Policy> AnchorPolicy() const {
    if (intended_.empty()) return setup().policy;
    auto policy = std::make_shared<Policy>();
    for (int32_t anchor = 0; anchor < features_; ++anchor) {
      const View<double> row = View<double>(intended_).subspan(anchor * actions_, actions_);
      const double total = std::reduce(row.begin(), row.end());
      for (int32_t action = 0; action < actions_; ++action) {
        if (row[action] > 0) policy->entries.push_back({anchor, action, row[action] / total});
      }
    }
    return policy;
  }

  int32_t features_ = 0;
  int32_t actions_ = 0;
  TallyTable tallies_;
  std::vector<double> intended_;

  features::Encoded rows_, next_rows_;
  SparseRows chances_;
};

}  // namespace

MadeLearner MakeCounts(const std::shared_ptr<const Setup>& setup) {
  RETURN_IF_ERROR(CheckMemberships(*setup));
  return std::make_unique<Counts>(setup);
}

}  // namespace markval::learn
