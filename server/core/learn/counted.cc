#include "server/core/learn/counted.h"

#include <cmath>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/bellman/problem.h"
#include "server/core/learn/anchor_table.h"
#include "server/core/learn/chain_mean.h"
#include "server/core/learn/choosing.h"

namespace markval::learn {
namespace {

using Made = absl::StatusOr<std::shared_ptr<const Estimate>>;

// What an estimate is made from.
struct Data {
  bool real_states() const { return setup->map().traits().table; }

  std::shared_ptr<const Setup> setup;
  Samples samples;
  int32_t actions;
};

// The values of one chain.
class ChainValues final : public Estimate {
 public:
  ChainValues(std::shared_ptr<const Data> data, Chain chain, Array<double> doubt = {})
      : data_(std::move(data)), chain_(std::move(chain)), doubt_(std::move(doubt)) {}

  // Between anchors, those with data stand in for the others.
  double Reported(const features::Row& row) const {
    double sum = 0;
    double known = 0;
    row.ForEach([&](int32_t i, double x) {
      if (x == 0 || data_->samples.PairsOf(i).empty()) return;
      sum += x * chain_.reported[i];
      known += x;
    });
    return known == 0 ? chain_.fill : std::isnan(sum) ? -HUGE_VAL : sum / known;
  }
  double Coverage(const features::Row& row) const {
    return std::min(row.Times(chain_.coverage.data()), 1.0);
  }

  void Assess(const States& states, bool /*exploring*/, std::span<Knowledge> known,
              std::span<double> /*q*/) const override {
    AssessValues(data_->setup->map(), *this, states, known);
  }

  absl::StatusOr<MeanValue> Mean(const Start& start, Baseline against, Job& job) const override {
    const auto& [setup, samples, actions] = *data_;
    if (data_->real_states())
      return MeanOfChain(chain_, {samples, *setup, actions, start, against, doubt_}, job);
    ASSIGN_OR_RETURN(MeanValue mean, Estimate::Mean(start, {.policy = against.policy}, job));
    if (!against.logged) return mean;
    ASSIGN_OR_RETURN(Chain logged, Chain::Of(samples, Following::Pooling(samples), *setup, job));
    ASSIGN_OR_RETURN(const MeanValue baseline,
                     ChainValues(data_, std::move(logged)).Mean(start, {}, job));
    mean.value -= baseline.value;
    return mean;
  }

  absl::StatusOr<Weights> weights() const override {
    return Weights{chain_.reported, data_->samples.states()};
  }
  absl::StatusOr<approximate::FeatureModel> feature_model(Job& job) const override {
    const Array<double> always(chain_.values.size(), 1);
    return approximate::FeatureModel{
        chain_.model.reward, bellman::PolicyRows(chain_.model.dynamics, {{}, always}, {}, {}, job)};
  }
  absl::StatusOr<Model> model(Job& /*job*/) const override { return data_->samples.Tried(); }

 private:
  const std::shared_ptr<const Data> data_;
  const Chain chain_;
  const Array<double> doubt_;
};

absl::StatusOr<std::shared_ptr<const ChainValues>> ValuesOf(const std::shared_ptr<const Data>& data,
                                                            Following following, Job& job,
                                                            Array<double> doubt = {}) {
  ASSIGN_OR_RETURN(Chain chain, Chain::Of(data->samples, std::move(following), *data->setup, job));
  return std::make_shared<const ChainValues>(data, std::move(chain), std::move(doubt));
}

// The action values of an optimum, at real states or between anchors.
class ActionValues {
 public:
  ActionValues(const Data& data, const Optimum& optimum)
      : data_(data), optimum_(optimum), table_(data.setup) {}

  absl::Status Prepare() { return data_.real_states() ? absl::OkStatus() : Fill(table_); }

  void Assess(const States& states, std::span<Knowledge> known, std::span<double> q) const {
    if (!data_.real_states()) return table_.Assess(states, /*exploring=*/false, known, q);
    std::ranges::fill(q, NAN);
    const Samples& samples = data_.samples;
    for (size_t i = 0; i < states.size(); ++i) {
      const int32_t state = states.index[i];
      const int32_t best = optimum_.pair[state];
      known[i] = {optimum_.values[state], best < 0 ? -1 : samples.pairs[best].action};
      if (q.empty()) continue;
      for (const uint32_t pair : samples.PairsOf(state))
        q[i * data_.actions + samples.pairs[pair].action] = optimum_.q[pair];
    }
  }

  absl::StatusOr<Weights> weights() const {
    AnchorTable table(data_.setup);
    RETURN_IF_ERROR(Fill(table));
    return table.weights();
  }

 private:
  absl::Status Fill(AnchorTable& table) const {
    const Samples& samples = data_.samples;
    RETURN_IF_ERROR(table.Grow(samples.states(), data_.actions));
    for (int32_t state = 0; state < samples.states(); ++state) {
      for (const uint32_t pair : samples.PairsOf(state)) {
        // Infinite values, which only gamma 1 gives, must survive being multiplied by 0.
        table.anchors[state * data_.actions + samples.pairs[pair].action] = {
            std::clamp(optimum_.q[pair], -1e300, 1e300), samples.pairs[pair].count};
      }
    }
    return absl::OkStatus();
  }

  const Data& data_;
  const Optimum& optimum_;
  AnchorTable table_;
};

// A policy that was chosen from samples. It explores by their plain optimum, which is optimistic
// where they are thin, and otherwise acts by the cautious one.
class Chosen final : public Estimate {
 public:
  // What it acts by.
  struct Rules {
    Rules(std::shared_ptr<const Data> from, Optima found)
        : data(std::move(from)), optima(std::move(found)) {}

    const std::shared_ptr<const Data> data;
    const Optima optima;
    ActionValues plain{*data, optima.plain};
    ActionValues cautious{*data, optima.cautious};
  };
  using Values = std::shared_ptr<const ChainValues>;

  // `fitted` has the policy's values on the samples that chose it, and `judged` those to report.
  explicit Chosen(std::shared_ptr<const Rules> rules, Values fitted = nullptr,
                  Values judged = nullptr)
      : rules_(std::move(rules)),
        data_(*rules_->data),
        fitted_(std::move(fitted)),
        judged_(std::move(judged)) {}

  Made Judged(Job& job) const override {
    const Samples& samples = data_.samples;
    const Optima& optima = rules_->optima;
    ASSIGN_OR_RETURN(const Values fitted,
                     ValuesOf(rules_->data, FollowingOf(samples, optima.cautious), job));
    // With no choice to make, or no sign of noise to mislead it, the samples flatter nothing.
    if (!HasChoices() || !(optima.deviation > 0))
      return std::make_shared<Chosen>(rules_, fitted, fitted);
    const int32_t width = data_.setup->map().traits().width;
    ASSIGN_OR_RETURN(Judgement judgement,
                     width == 1 ? Judgement::Of(samples, optima, *data_.setup, job)
                                : Judgement::OfAnchors(samples, optima, *data_.setup, job));
    const auto parted = std::make_shared<const Data>(
        Data{data_.setup, std::move(judgement.samples), data_.actions});
    ASSIGN_OR_RETURN(const Values judged, ValuesOf(parted, std::move(judgement.following), job,
                                                   std::move(judgement.doubt)));
    return std::make_shared<Chosen>(rules_, fitted, judged);
  }

  // The action values keep the gaps of the cautious optimum, below the value that is reported.
  void Assess(const States& states, bool exploring, std::span<Knowledge> known,
              std::span<double> q) const override {
    (exploring ? rules_->plain : rules_->cautious).Assess(states, known, q);
    if (exploring || !judged_) return;
    std::vector<Knowledge> judged(known.size());
    judged_->Assess(states, exploring, judged, {});
    for (size_t i = 0; i < known.size(); ++i) {
      known[i].coverage = judged[i].coverage;
      if (Plain() && std::abs(known[i].value) < kMaxReward * kMaxReward) continue;
      const double best = std::exchange(known[i].value, judged[i].value);
      if (q.empty()) continue;
      for (double& value : q.subspan(i * data_.actions, data_.actions))
        value = value == best                           ? judged[i].value
                : std::isfinite(judged[i].value - best) ? value - best + judged[i].value
                                                        : value;
    }
  }

  absl::StatusOr<MeanValue> Mean(const Start& start, Baseline against, Job& job) const override {
    ASSIGN_OR_RETURN(MeanValue mean, judged_->Mean(start, against, job));
    if (!HasChoices()) return mean;
    if (Plain()) {
      if (!against) {
        ASSIGN_OR_RETURN(mean, Estimate::Mean(start, against, job));
      }
      return MeanValue{.value = mean.value,
                       .coverage = mean.coverage,
                       .fitted = mean.value,
                       .no_interval =
                           "with caution 0, the value is that of the samples that chose the "
                           "policy, which flatter it"};
    }
    ASSIGN_OR_RETURN(const MeanValue fitted, fitted_->Mean(start, {}, job));
    mean.seldom = fitted.seldom;
    ASSIGN_OR_RETURN(const MeanValue judged, judged_->Estimate::Mean(start, {}, job));
    mean.fitted = against ? mean.value + fitted.value - judged.value : fitted.value;
    return mean;
  }

  absl::StatusOr<Weights> weights() const override { return rules_->cautious.weights(); }
  absl::StatusOr<approximate::FeatureModel> feature_model(Job& job) const override {
    return fitted_->feature_model(job);
  }
  absl::StatusOr<Model> model(Job& /*job*/) const override { return data_.samples.Tried(); }

 private:
  bool Plain() const { return data_.setup->caution == 0; }
  bool HasChoices() const {
    const auto states = std::views::iota(0, data_.samples.states());
    return std::ranges::any_of(states,
                               [&](int32_t s) { return data_.samples.PairsOf(s).size() > 1; });
  }

  const std::shared_ptr<const Rules> rules_;
  const Data& data_;
  const Values fitted_;
  const Values judged_;
};

// The optimum where there is one action, whose values are its chain's.
absl::StatusOr<Optima> OnlyChoice(const Samples& samples, const LearnerOptions& options, Job& job) {
  ASSIGN_OR_RETURN(Chain chain, Chain::Of(samples, Following::Pooling(samples), options, job));
  Optimum only{Array<int32_t>(samples.states(), -1), std::move(chain.values)};
  for (int32_t state = 0; state < samples.states(); ++state) {
    for (const uint32_t pair : samples.PairsOf(state)) {
      only.pair[state] = static_cast<int32_t>(pair);
      only.q.push_back(only.values[state]);
    }
  }
  return Optima{.plain = only, .cautious = only};
}

}  // namespace

Made FitCounts(std::shared_ptr<const Setup> setup, Samples samples, int32_t actions,
               const Policy* policy, Job& job) {
  const auto data =
      std::make_shared<const Data>(Data{std::move(setup), std::move(samples), actions});
  if (policy != nullptr) return ValuesOf(data, Following::Of(data->samples, *policy, actions), job);
  ASSIGN_OR_RETURN(Optima optima, actions == 1 ? OnlyChoice(data->samples, *data->setup, job)
                                               : Optima::Of(data->samples, *data->setup,
                                                            data->real_states(), job));
  const auto rules = std::make_shared<Chosen::Rules>(data, std::move(optima));
  RETURN_IF_ERROR(rules->plain.Prepare());
  RETURN_IF_ERROR(rules->cautious.Prepare());
  return std::make_shared<Chosen>(rules);
}

Made FitBehaviour(std::shared_ptr<const Setup> setup, Samples samples, int32_t actions, Job& job) {
  const auto data =
      std::make_shared<const Data>(Data{std::move(setup), std::move(samples), actions});
  return ValuesOf(data, Following::Pooling(data->samples), job);
}

}  // namespace markval::learn
