#include "server/core/learn/evidence.h"

#include <utility>

#include "server/core/belief/belief.h"
#include "server/core/learn/counted.h"

namespace markval {
namespace {

// Shares past which an estimate has a warning.
constexpr double kManyClamped = 0.02;
constexpr double kFarFromSettled = 0.1;

}  // namespace

Evidence::Evidence(std::shared_ptr<const Setup> setup, const Learner& learner)
    : setup_(std::move(setup)),
      learner_(learner),
      counts_(setup_->map().traits().table && setup_->representation.linear() &&
              (setup_->method == "lstd" || setup_->method == "monte-carlo")) {}

absl::Status Evidence::Grow(int32_t features, int32_t actions) {
  features_ = features;
  actions_ = actions;
  return counts_ ? tallies_.Grow(features, actions) : absl::OkStatus();
}

bool Evidence::NeedsReturns() const {
  if (setup_->method == "model" && setup_->map().traits().table) return false;
  return !setup_->policy && (!learner_.controls() || actions_ == 1);
}

void Evidence::Add(const Steps& steps) {
  if (counts_) AddOutcomes(steps, tallies_);
  if (NeedsReturns()) returns_.Add(steps, setup_->gamma);
  if (learner_.current() != nullptr) drift_.Add(steps, *learner_.current());
}

Evidence::Copy Evidence::Take(int64_t transitions, int64_t clamped) {
  Copy copy{setup_, features_, actions_, learner_.controls()};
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
  if (archive.loading() && setup_->features.pomdp) archive.Require(CheckBeliefs(drift_.states()));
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
  mean.unsettled = left->distance;
  if (left->distance > kFarFromSettled * left->size) {
    mean.warnings.push_back(
        fmt::format("the values have not settled, and may yet move by about {:.2g}; model and lstd "
                    "take no steps",
                    left->distance));
  }
}

const char* Evidence::Copy::Whose() const {
  if (setup->policy) return "given";
  return controls && actions > 1 && setup->method != "sarsa" ? "learned" : "logged";
}

absl::StatusOr<MeanValue> Evidence::Copy::Mean(const Estimate& estimate, const Start& start,
                                               Baseline against, Job& job) const {
  ASSIGN_OR_RETURN(MeanValue mean, tallies && against ? FromTallies(start, against, job)
                                                      : estimate.Mean(start, against, job));
  const bool of_episodes = episodes.ok() && start.of_data && !against;
  // Whole episodes, unlike counts, do not need the states to be Markov.
  const bool whole = of_episodes && episodes->coverage > 0.99 && setup->method == "monte-carlo";
  mean.of = Whose();
  if (mean.interval || !mean.no_interval.empty()) {
    AddWarnings(mean);
    return mean;
  }
  if (tallies && !whole) {
    const absl::StatusOr<MeanValue> counted = FromTallies(start, against, job);
    if (counted.ok()) AddInterval(*counted, mean);
    mean.no_interval = std::string(counted.status().message());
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

}  // namespace markval
