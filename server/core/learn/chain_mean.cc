#include "server/core/learn/chain_mean.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "server/core/learn/margins.h"

namespace markval::learn {
namespace {

// A pair with fewer samples counts towards `seldom`.
constexpr double kSeldom = 100;
// With a discount, untried actions that have at most this chance are taken to lead to rewards in
// the same range as the rest.
constexpr double kSlightChance = 0.01;

// One of the two ways of acting that are compared. The second may be absent, with no chain.
struct Side {
  double Value(int32_t state) const { return chain == nullptr ? 0 : chain->values[state]; }
  // What one sample of an atom counts for in the mean.
  double Weight(int32_t state, uint32_t atom) const {
    return chain == nullptr ? 0 : visits[state] * chain->following.chance[atom];
  }

  const Chain* chain = nullptr;
  Array<double> visits;
};

class ErrorSum {
 public:
  ErrorSum(const Side& own, const Side& other, const ChainQuestion& question)
      : samples_(question.samples),
        options_(question.options),
        own_(own),
        other_(other),
        rewards_(options_.AssumedRewards(samples_.rewards)) {
    if (samples_.ends) values_ = gaps_ = {0, 0};
    for (int32_t state = 0; state < samples_.states(); ++state) {
      const double gap = own.Value(state) - other.Value(state);
      if (samples_.PairsOf(state).empty() || !std::isfinite(gap)) continue;
      values_.Include(own.Value(state));
      gaps_.Include(gap);
    }
    if (values_.empty()) values_ = gaps_ = {0, 0};
    for (int32_t state = 0; state < samples_.states(); ++state) {
      for (const uint32_t pair : samples_.PairsOf(state)) AddPair(state, samples_.pairs[pair]);
      if (!question.doubt.empty())
        margins_.variance += question.doubt[state] * std::pow(own.visits[state], 2);
    }
    // One more sample for each pair, as varied as the average, keeps a few that are alike from
    // claiming no doubt.
    if (freedom_ > 0) margins_.variance += squared_weights_ * spread_ / freedom_;
  }

  // The start has the chances `start`, and the `mean`, by so many samples.
  void AddStart(View<double> start, double mean, double count) {
    for (int32_t state = 0; state < samples_.states() && std::isfinite(count); ++state) {
      if (start[state] == 0) continue;
      const double term =
          (own_.Value(state) - other_.Value(state) - mean) / std::max(count - 1, 1.0);
      margins_.Add(term, start[state] * std::max(count - 1, 1.0));
      margins_.Imagine({term, term});
    }
  }

  Range Around() const {
    if (!any_) return margins_.Around(HUGE_VAL);
    // Where the error is in how soon episodes end, the value is like the inverse of a rate. A
    // first-order change c is then really c / (1 - c * curvature).
    const double curvature = margins_.variance > 0 ? leak_covariance_ / margins_.variance : 0;
    const auto bent = [&](double change) {
      const double rest = 1 - change * curvature;
      return !(rest < 1) ? change : rest > 0 ? change / rest : change * HUGE_VAL;
    };
    const Range straight = margins_.Around(freedom_);
    return {bent(straight.low), bent(straight.high)};
  }

  Range rewards() const { return rewards_; }

 private:
  double Target(const Side& side, const Samples::Atom& atom) const {
    return side.chain == nullptr ? 0 : Samples::Target(atom, side.chain->values, options_.gamma);
  }
  // What a sample's target is expected to be.
  double Expected(const Side& side, int32_t state, const Samples::Pair& pair) const {
    if (side.chain == nullptr || side.chain->following.pools) return side.Value(state);
    return samples_.MeanTarget(pair, side.chain->values, options_.gamma);
  }

  void AddPair(int32_t state, const Samples::Pair& pair) {
    double weight = 0;
    double other_weight = 0;
    double going_on = 0;
    for (const uint32_t a : pair.atoms()) {
      weight = std::max(weight, own_.Weight(state, a));
      other_weight = std::max(other_weight, other_.Weight(state, a));
      going_on +=
          samples_.atoms[a].next_state == Outcome::kEnd ? 0 : samples_.atoms[a].count / pair.count;
    }
    if (weight == 0 && other_weight == 0) return;
    any_ = true;
    const double expected = weight > 0 ? Expected(own_, state, pair) : 0;
    const double other_expected = other_weight > 0 ? Expected(other_, state, pair) : 0;
    const Side& busier = weight >= other_weight ? own_ : other_;
    const double mean = samples_.MeanTarget(pair, busier.chain->values, options_.gamma);
    for (const uint32_t a : pair.atoms()) {
      const Samples::Atom& atom = samples_.atoms[a];
      const double w = own_.Weight(state, a);
      const double other_w = other_.Weight(state, a);
      const double term = (w > 0 ? w * (Target(own_, atom) - expected) : 0) -
                          (other_w > 0 ? other_w * (Target(other_, atom) - other_expected) : 0);
      margins_.Add(term, atom.count);
      spread_ += atom.count * std::pow(Target(busier, atom) - mean, 2);
      const double goes_on = atom.next_state == Outcome::kEnd ? 0 : 1;
      if (other_.chain == nullptr)
        leak_covariance_ += atom.count * term * w * options_.gamma * (goes_on - going_on);
    }
    freedom_ += pair.count - 1;
    squared_weights_ += std::pow(weight - other_weight, 2);
    // w T - w' T' = (w - w') T + w' (T - T'), for the two targets of one sample.
    margins_.Imagine(Targets().Times(weight - other_weight) +
                     gaps_.Times(options_.gamma * other_weight) +
                     (other_weight * other_expected - weight * expected));
  }

  // What the target of an imagined sample may be: any reward, and a move to any state with data.
  Range Targets() const {
    const Range possible = options_.Possible();
    Range targets = rewards_ + values_.Times(options_.gamma);
    if (options_.return_range && !options_.reward_range) {
      if (std::isfinite(possible.low)) targets.Include(possible.low);
      if (std::isfinite(possible.high)) targets.Include(possible.high);
    }
    return possible.Clamp(targets);
  }

  const Samples& samples_;
  const LearnerOptions& options_;
  const Side& own_;
  const Side& other_;
  const Range rewards_;
  Range values_ = Range::Empty();
  Range gaps_ = Range::Empty();  // Between the two sides' values.

  Margins margins_;
  bool any_ = false;
  double spread_ = 0;  // The sum of the squares by which targets miss their pairs' means.
  double freedom_ = 0;
  double squared_weights_ = 0;
  double leak_covariance_ = 0;
};

double MeanOver(View<double> start, View<double> values) {
  double mean = 0;
  for (size_t s = 0; s < start.size(); ++s) mean += start[s] > 0 ? start[s] * values[s] : 0;
  return mean;
}

// The discounted chance of reaching an untried action.
double Untried(const Side& side) {
  if (side.chain == nullptr) return 0;
  return std::min(MeanOver(side.visits, side.chain->following.untried), 1.0);
}

double Seldom(const Samples& samples, const Side& side) {
  double seldom = 0;
  double all = 0;
  for (int32_t state = 0; state < samples.states(); ++state) {
    all += side.visits[state];
    seldom += side.visits[state] * side.chain->following.untried[state];
    for (const uint32_t pair : samples.PairsOf(state)) {
      if (samples.pairs[pair].count >= kSeldom) continue;
      for (const uint32_t a : samples.pairs[pair].atoms())
        seldom += side.Weight(state, a) * samples.atoms[a].count;
    }
  }
  return all > 0 ? std::min(seldom / all, 1.0) : 0;
}

absl::StatusOr<Chain> BaselineChain(const ChainQuestion& question, Job& job) {
  const Samples& samples = question.samples;
  const Policy* const policy = question.against.policy;
  for (int32_t state = 0;
       policy != nullptr && !policy->uniform && !policy->rule && state < samples.states();
       ++state) {
    if (samples.PairsOf(state).empty() || !policy->Row(state).empty()) continue;
    return Error(kBadPolicy, "the policy to compare with has no row for {}",
                 policy->spaces->Name(state));
  }
  return Chain::Of(samples,
                   policy != nullptr ? Following::Of(samples, *policy, question.actions)
                                     : Following::Pooling(samples),
                   question.options, job);
}

}  // namespace

absl::StatusOr<MeanValue> MeanOfChain(const Chain& chain, const ChainQuestion& question, Job& job) {
  const LearnerOptions& options = question.options;
  Array<double> start(chain.values.size(), 0);
  for (size_t i = 0; i < question.start.chances.size(); ++i)
    start[question.start.states.index[i]] += question.start.chances[i];

  const Side own{&chain, chain.Visits(start, options.gamma, job)};
  std::optional<Chain> baseline;
  Side other;
  if (question.against) {
    ASSIGN_OR_RETURN(baseline, BaselineChain(question, job));
    other = {&*baseline, baseline->Visits(start, options.gamma, job)};
  }
  const auto less_baseline = [&](Array<double> Chain::* values) {
    return MeanOver(start, chain.*values) - (baseline ? MeanOver(start, *baseline.*values) : 0);
  };
  MeanValue mean{.value = less_baseline(&Chain::reported),
                 .coverage = 1 - std::max(Untried(own), Untried(other)),
                 .seldom = Seldom(question.samples, own)};
  const Range possible = options.Possible();
  const Range limits = baseline ? possible + possible.Times(-1) : possible;
  const double centre = less_baseline(&Chain::values);
  mean.interval = limits;
  if (!std::isfinite(centre)) return mean;

  ErrorSum errors(own, other, question);
  errors.AddStart(start, centre, question.start.count);
  mean.assumed_rewards = errors.rewards();
  const bool slight = options.gamma < 1 && 1 - mean.coverage <= kSlightChance;
  const Range unknown =
      (slight ? possible.Clamp(ReturnsOf(errors.rewards(), options.gamma)) : possible) +
      -chain.fill;
  const double rounding = chain.error_bound + (baseline ? baseline->error_bound : 0);
  Range interval = errors.Around() + Range{-rounding, rounding} + unknown.Times(Untried(own)) +
                   unknown.Times(-Untried(other)) + centre;
  interval.Include(mean.value);
  mean.interval = limits.Clamp(interval);
  mean.value = limits.Clamp(mean.value);
  if (mean.coverage < 1 && std::isinf(mean.interval->high - mean.interval->low)) {
    mean.warnings.emplace_back(
        "the policy can reach pairs with no data; --return-range would bound the interval, as "
        "would --reward-range with a discount");
  }
  return mean;
}

}  // namespace markval::learn
