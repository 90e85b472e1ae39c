#include "server/core/learn/evidence.h"

#include <numeric>
#include <utility>

#include "server/core/learn/counted.h"
#include "server/core/pomdp/belief.h"

namespace markval::learn {
namespace {

// Shares past which an estimate has a warning.
constexpr double kManyClamped = 0.02;
constexpr double kFarFromSettled = 0.1;

// A tally costs half as much as a step of Q-learning. So past its first transitions only one in
// every so many is counted; a prime, so that no number of lanes leaves some out.
constexpr int64_t kAllCounted = 1 << 20;
constexpr int64_t kThinning = 23;

// Whether the method is Q-learning on a table, in a world that is not taken to change.
bool LearnsTable(const Setup& setup) {
  return setup.method == "q" && setup.map().traits().table && setup.representation.linear() &&
         !(setup.step_size && setup.step_decay == 0);
}

// Takes the estimate's action in each state that has one.
Policy GreedyPolicy(const Estimate& estimate, int32_t states) {
  Array<int32_t> all(states);
  std::iota(all.begin(), all.end(), 0);
  std::vector<Knowledge> known(states);
  estimate.Assess({all}, /*exploring=*/false, known, {});
  Policy policy;
  for (const int32_t state : all) {
    if (known[state].action >= 0) policy.entries.push_back({state, known[state].action, 1});
  }
  return policy;
}

}  // namespace

Evidence::Evidence(std::shared_ptr<const Setup> setup, const Learner& learner)
    : setup_(std::move(setup)),
      learner_(learner),
      counts_(LearnsTable(*setup_) ||
              (setup_->map().traits().table && setup_->representation.linear() &&
               (setup_->method == "lstd" || setup_->method == "monte-carlo"))) {}

absl::Status Evidence::Grow(int32_t features, int32_t actions) {
  features_ = features;
  actions_ = actions;
  return counts_ ? tallies_.Grow(features, actions) : absl::OkStatus();
}

bool Evidence::NeedsReturns() const {
  if (setup_->adaptive || (setup_->method == "model" && setup_->map().traits().table)) return false;
  return !setup_->policy && (!learner_.controls() || actions_ == 1);
}

void Evidence::Add(const Steps& steps) {
  if (counts_) {
    const int64_t size = std::ssize(steps);
    const int64_t whole =
        learner_.controls() ? std::clamp<int64_t>(kAllCounted - steps.first, 0, size) : size;
    for (int64_t i = 0; i < whole; ++i) AddOutcome(steps, i, tallies_);
    for (int64_t i = RoundUp(steps.first + whole, kThinning) - steps.first; i < size;
         i += kThinning)
      AddOutcome(steps, i, tallies_);
  }
  if (setup_->map().traits().table && setup_->box.dimension() == 0 &&
      (counts_ || setup_->method == "model"))
    first_steps_.Add(steps);
  if (NeedsReturns()) returns_.Add(steps, setup_->gamma);
  if (learner_.current() != nullptr) drift_.Add(steps, *learner_.current());
}

Evidence::Copy Evidence::Take(int64_t transitions, int64_t clamped) {
  Copy copy{setup_, features_, actions_, learner_.controls()};
  copy.first_steps = first_steps_;
  if (counts_) copy.tallies = tallies_.Take();
  if (NeedsReturns()) {
    copy.episodes = returns_.Mean(*setup_);
  } else if (setup_->method != "model" && setup_->map().traits().table) {
    copy.episodes =
        Error(kNoAnswer, "method {} keeps too little to judge its values by; model gives one",
              setup_->method);
  } else {
    copy.episodes = Error(
        kNoAnswer,
        "the features' own error is unknown, and the episodes in the data are not of this policy");
  }
  if (learner_.current() != nullptr && transitions > 0)
    copy.left = drift_.Remaining(*learner_.current(), transitions,
                                 setup_->step_size && setup_->step_decay == 0);
  copy.clamped = clamped == 0 ? 0 : static_cast<double>(clamped) / static_cast<double>(transitions);
  return copy;
}

void Evidence::Exchange(Archive& archive) {
  if (archive.loading() && !archive.Has("tallies")) StopCounting();
  if (counts_) archive("tallies", tallies_);
  if (counts_ && archive.loading())
    archive.Require(tallies_.Within(features_, actions_), "tallies");
  archive("returns", returns_);
  archive("drift", drift_);
  archive.Added("first_steps", first_steps_);
  if (archive.loading() && setup_->features.pomdp)
    archive.Require(pomdp::CheckBeliefs(drift_.states()));
}

absl::StatusOr<MeanValue> Evidence::Copy::FromTallies(const Start& start, Baseline against,
                                                      Job& job) const {
  Samples samples = Samples::Of(*tallies, states);
  ASSIGN_OR_RETURN(const auto counted,
                   setup->policy
                       ? FitCounts(setup, std::move(samples), actions, setup->policy.get(), job)
                       : FitBehaviour(setup, std::move(samples), actions, job));
  return counted->Mean(start, against, job);
}

// Noise lifts a maximum, so Q-learning's own values run high. Its policy is valued on the counts
// instead. They helped to choose it, so it gets no more than `model` honestly earns from them.
absl::StatusOr<MeanValue> Evidence::Copy::OfGreedy(const Estimate& estimate, const Start& start,
                                                   Baseline against, Job& job) const {
  const Samples samples = Samples::Of(*tallies, states);
  const Policy greedy = GreedyPolicy(estimate, states);
  ASSIGN_OR_RETURN(const auto followed, FitCounts(setup, samples, actions, &greedy, job));
  ASSIGN_OR_RETURN(MeanValue mean, followed->Mean(start, against, job));
  ASSIGN_OR_RETURN(const auto chosen, FitCounts(setup, samples, actions, nullptr, job));
  ASSIGN_OR_RETURN(const auto judged, chosen->Judged(job));
  ASSIGN_OR_RETURN(const MeanValue best, judged->Mean(start, against, job));
  const auto worse = [&](double a, double b) { return setup->sign() * (a - b) < 0 ? a : b; };
  mean.value = worse(mean.value, best.value);
  if (mean.interval && best.interval) {
    mean.interval = {worse(mean.interval->low, best.interval->low),
                     worse(mean.interval->high, best.interval->high)};
  }
  if (against) return mean;
  ASSIGN_OR_RETURN(const MeanValue own, estimate.Mean(start, {}, job));
  mean.fitted = own.value;
  if (mean.interval) mean.unsettled = std::abs(mean.interval->Clamp(own.value) - own.value);
  return mean;
}

// The interval is for the truth, and is stretched to hold the learner's value too.
void Evidence::Copy::AddInterval(const MeanValue& source, MeanValue& mean) const {
  mean.interval = source.interval;
  mean.assumed_rewards = source.assumed_rewards;
  mean.seldom = source.seldom;
  mean.warnings = source.warnings;
  const Range range = *source.interval;
  if (std::abs(range.Clamp(mean.value) - mean.value) >
      range.high - range.low + 1e-3 * std::abs(mean.value)) {
    mean.warnings.push_back(
        fmt::format("the data itself puts the value from {:.4g} to {:.4g}, so the features or the "
                    "steps of {} are far off",
                    range.low, range.high, setup->method));
  }
  mean.interval->Include(mean.value);
}

void Evidence::Copy::AddWarnings(MeanValue& mean) const {
  mean.clamped = clamped;
  if (clamped > kManyClamped) {
    mean.warnings.push_back(fmt::format(
        "{:.0f}% of the transitions were outside the box, and were moved to its edge; widen it",
        100 * clamped));
  }
  if (!left) return;
  mean.unsettled = std::max(left->distance, mean.unsettled.value_or(0));
  if (*mean.unsettled > kFarFromSettled * left->size) {
    mean.warnings.push_back(
        fmt::format("the values have not settled, and may yet move by about {:.2g}; model and lstd "
                    "take no steps",
                    *mean.unsettled));
  }
}

const char* Evidence::Copy::Whose() const {
  if (setup->policy || (setup->adaptive && !controls)) return "given";
  return controls && actions > 1 && setup->method != "sarsa" ? "learned" : "logged";
}

absl::StatusOr<MeanValue> Evidence::Copy::Mean(const Estimate& estimate, const Start& start,
                                               Baseline against, Job& job) const {
  ASSIGN_OR_RETURN(MeanValue mean, tallies && controls  ? OfGreedy(estimate, start, against, job)
                                   : tallies && against ? FromTallies(start, against, job)
                                                        : estimate.Mean(start, against, job));
  const bool of_episodes = episodes.ok() && start.of_data && !against;
  // Whole episodes, unlike counts, do not need the states to be Markov.
  const bool whole = of_episodes && episodes->coverage > 0.99 && setup->method == "monte-carlo";
  mean.of = Whose();
  const auto check_markov = [&] {
    if (mean.interval)
      CheckMarkov(first_steps.Judged(estimate, setup->gamma), /*fitted=*/false, mean);
  };
  if (mean.interval || !mean.no_interval.empty()) {
    check_markov();
    AddWarnings(mean);
    return mean;
  }
  if (tallies && !whole) {
    const absl::StatusOr<MeanValue> counted = FromTallies(start, against, job);
    // Least squares takes an action that was never tried to be worth nothing.
    if (counted.ok() && setup->method == "lstd") mean.value = counted->value;
    if (counted.ok()) AddInterval(*counted, mean);
    mean.no_interval = std::string(counted.status().message());
    check_markov();
  } else if (of_episodes) {
    AddInterval(*episodes, mean);
  } else {
    mean.no_interval = episodes.ok()
                           ? "the episodes in the data judge only the value of where they start"
                           : std::string(episodes.status().message());
  }
  AddWarnings(mean);
  return mean;
}

}  // namespace markval::learn
