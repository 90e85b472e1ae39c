// The method `model`: count what was seen, and solve the model that the counts estimate. With
// features, a transition from x to y counts x[i] * y[j] times from anchor i to anchor j.

#include <numeric>
#include <utility>

#include "server/core/learn/anchor_table.h"
#include "server/core/learn/empirical.h"
#include "server/core/limits.h"
#include "server/core/memory.h"

namespace markval {
namespace {

class Fitted final : public Estimate {
 public:
  Fitted(const std::shared_ptr<const Setup>& setup, Empirical fit, int32_t actions)
      : setup_(*setup), fit_(std::move(fit)), actions_(actions), table_(setup) {}

  // Fills in the action values of the anchors.
  absl::Status Tabulate() {
    const Dynamics& dynamics = fit_.model.dynamics;
    RETURN_IF_ERROR(table_.Grow(dynamics.states(), actions_));
    for (int32_t state = 0; state < dynamics.states(); ++state) {
      ForEachTried(state, [&](uint32_t pair, int32_t action) {
        table_.anchors[state * actions_ + action] = {Finite(fit_.solution.q[pair]),
                                                     fit_.count[pair]};
      });
    }
    return absl::OkStatus();
  }

  double Reported(const Row& row) const {
    double sum = 0;
    double known = 0;
    row.ForEach([&](int32_t i, double x) {
      if (x == 0 || fit_.coverage[i] == 0) return;
      sum += x * fit_.solution.values[i];
      known += x;
    });
    return known == 0 ? fit_.fill : std::isnan(sum) ? -HUGE_VAL : sum / known;
  }
  double Coverage(const Row& row) const { return std::min(row.Times(fit_.coverage.data()), 1.0); }

  void Assess(const States& states, bool exploring, std::span<Knowledge> known,
              std::span<double> q) const override {
    if (setup_.map().traits().table) return AssessStates(states.index, known, q);
    if (setup_.policy) return AssessValues(setup_.map(), *this, states, known);
    table_.Assess(states, exploring, known, q);
    EncodeRuns(setup_.map(), states, [&](size_t first, const Encoded& rows, size_t count) {
      for (size_t i = 0; i < count; ++i) {
        Knowledge& state = known[first + i];
        state.coverage = Coverage(rows[i]);
        if (std::abs(state.value) > kMaxReward * kMaxReward) state.value *= HUGE_VAL;
      }
    });
  }

  MeanValue Mean(const States& states, View<double> chances, double samples,
                 Job& job) const override {
    if (!setup_.map().traits().table || (!setup_.policy && actions_ > 1))
      return Estimate::Mean(states, chances, samples, job);
    Array<double> start(fit_.coverage.size(), 0);
    for (size_t i = 0; i < chances.size(); ++i) start[states.index[i]] += chances[i];
    return fit_.Interval(start, samples, job);
  }

  absl::StatusOr<Weights> weights() const override {
    if (setup_.policy) return Weights{fit_.solution.values, fit_.model.dynamics.states()};
    Fitted copy = *this;
    RETURN_IF_ERROR(copy.Tabulate());
    return copy.table_.weights();
  }

  absl::StatusOr<FeatureModel> feature_model(Job& job) const override { return fit_.Chain(job); }
  absl::StatusOr<Model> model() const override { return fit_.Tried(); }

 private:
  // Infinite values, which only gamma 1 gives, must survive being multiplied by 0.
  static double Finite(double value) { return std::clamp(value, -1e300, 1e300); }

  template <typename Visit>
  void ForEachTried(int32_t state, const Visit& visit) const {
    for (const uint32_t pair : fit_.model.dynamics.pairs(state)) {
      if (fit_.count[pair] > 0) visit(pair, fit_.model.action[pair]);
    }
  }

  void AssessStates(View<int32_t> states, std::span<Knowledge> known, std::span<double> q) const {
    std::ranges::fill(q, NAN);
    for (size_t i = 0; i < states.size(); ++i) {
      const int32_t state = states[i];

      known[i] = {fit_.solution.values[state], -1, fit_.coverage[state]};
      if (setup_.policy) continue;
      ForEachTried(state, [&](uint32_t pair, int32_t action) {
        known[i].action = fit_.solution.policy[state];
        if (!q.empty()) q[i * actions_ + action] = fit_.solution.q[pair];
      });
    }
  }

  const Setup& setup_;
  const Empirical fit_;
  const int32_t actions_;
  AnchorTable table_;  // Filled only for control with features.
};

class Counts final : public Learner {
 public:
  using Learner::Learner;

  bool learns_anchors() const override { return controls(); }
  bool controls() const override { return !setup().policy; }

  std::string guarantee() const override {
    if (!setup().map().traits().table) {
      return "converges to the values of a model over anchors, which depends on the behaviour";
    }
    return controls() ? "converges to Q*, if every action keeps being tried in every state"
                      : "converges to the policy's values, if all it does keeps being tried";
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
    for (size_t i = 0; i < steps.size(); ++i) {
      const int32_t ended = -static_cast<int32_t>(steps.Terminated(i));
      tallies_.Add({steps.state.index[i], steps.action[i], steps.next_state.index[i] | ended}, 1,
                   steps.reward[i]);
    }
  }

  Fit BeginFit() override {
    return [setup = shared_setup(), policy = AnchorPolicy(), states = features_, actions = actions_,
            copy = tallies_.Take()](
               Job& job) mutable -> absl::StatusOr<std::shared_ptr<const Estimate>> {
      ASSIGN_OR_RETURN(Empirical fit,
                       Empirical::Fit(copy.Sorted(), states, actions, policy.get(), *setup, job));
      auto fitted = std::make_shared<Fitted>(setup, std::move(fit), actions);
      if (!setup->map().traits().table && !policy) RETURN_IF_ERROR(fitted->Tabulate());
      return fitted;
    };
  }

  void Exchange(Archive& archive) override {
    archive("tallies", tallies_);
    archive.Fixed("intended", intended_);
    if (!archive.loading()) return;
    archive.Require(std::ranges::all_of(tallies_.Take().Sorted(),
                                        [&](const Tally& tally) {
                                          const auto [state, action, next] = tally.outcome;
                                          return state < features_ && action < actions_ &&
                                                 next >= Outcome::kEnd && next < features_ &&
                                                 tally.count > 0;
                                        }),
                    "tallies");
  }

 private:
  void LearnAnchors(const Steps& steps) {
    constexpr double kNegligible = 1e-12;  // A share that is only rounding.
    setup().map().Encode(steps.state, rows_);
    setup().map().Encode(steps.next_state, next_rows_);
    if (setup().policy) setup().policy->Chances(steps.state, actions_, chances_);
    for (size_t i = 0; i < steps.size(); ++i) {
      const Row next = next_rows_[i];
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

  Encoded rows_, next_rows_;
  SparseRows chances_;
};

}  // namespace

MadeLearner MakeCounts(const std::shared_ptr<const Setup>& setup) {
  RETURN_IF_ERROR(CheckMemberships(*setup));
  return std::make_unique<Counts>(setup);
}

}  // namespace markval
