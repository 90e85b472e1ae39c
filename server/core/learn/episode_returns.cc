#include "server/core/learn/episode_returns.h"

#include <cmath>
#include <utility>

#include "server/core/learn/margins.h"

namespace markval::learn {
namespace {

// Steps that are discounted further are left to the allowance for cut episodes.
constexpr double kLeastDiscount = 1e-9;
// If so many episodes are mostly cut, the rest are not followed.
constexpr double kEpisodesToGiveUp = 100'000;
// With no discount and no declared range, at most this share of the episodes may be unfinished.
// They are then taken to have no more to earn than some whole episode did.
constexpr double kMostUnfinished = 0.05;

}  // namespace

void EpisodeReturns::Sums::Add(Episode episode) {
  if (episode.discount < 0) return;
  if (count++ == 0) origin = episode.earned;
  const double distance = episode.earned - origin;
  powers[0] += distance;
  powers[1] += distance * distance;
  powers[2] += distance * distance * distance;
  rest += episode.discount;
  returns.Include(episode.earned);
}

void EpisodeReturns::Add(const Steps& steps, double gamma) {
  const auto given_up = [&] { return sums_.count >= kEpisodesToGiveUp && sums_.MostlyCut(); };
  for (size_t i = 0; i < steps.size() && !given_up();) {  // Each stretch of one episode.
    const int32_t slot = steps.slot[i];
    if (std::ssize(open_) <= slot) open_.resize(slot + 1);
    if (steps.fresh[i]) sums_.Add(std::exchange(open_[slot], {0, 1}));
    if (given_up()) return;
    size_t end = i + 1;
    while (end < steps.size() && !steps.fresh[end] && steps.slot[end] == slot) ++end;
    auto [earned, discount] = open_[slot];
    Range rewards = sums_.rewards;
    for (; i < end && discount > kLeastDiscount; ++i) {
      earned += discount * steps.reward[i];
      discount *= gamma;
      rewards.Include(steps.reward[i]);
    }
    sums_.rewards = rewards;
    open_[slot] = {earned, steps.Terminated(end - 1) && discount >= 0 ? 0 : discount};
    i = end;
  }
}

absl::StatusOr<MeanValue> EpisodeReturns::Mean(const LearnerOptions& options) const {
  Sums sums = sums_;
  for (const Episode& episode : open_) sums.Add(episode);
  const double n = sums.count;
  const Range rewards = options.AssumedRewards(sums.rewards);
  Range later = options.Possible().Clamp(ReturnsOf(rewards, options.gamma));
  if (std::isinf(later.high - later.low) && sums.rest <= kMostUnfinished * n) {
    later = sums.returns;
    later.Include(0);
  }
  if (n < 2 || sums.MostlyCut() || std::isinf(later.high - later.low))
    return Error(kNoAnswer,
                 "too few episodes run to their end, or until the discount leaves little");

  const double mean = sums.powers[0] / n;
  const double squares = std::max(sums.powers[1] - n * mean * mean, 0.0);
  Margins margins;
  margins.variance = squares / n / (n - 1);
  margins.third = (sums.powers[2] - mean * (3 * squares + n * mean * mean)) / (n * n * n);
  // The imagined episode is the worst or best seen, with one step as extreme as is assumed
  // possible.
  Range imagined =
      sums.returns + Range{rewards.low - sums.rewards.low, rewards.high - sums.rewards.high};
  for (const double end : {options.Possible().low, options.Possible().high}) {
    if (options.return_range && !options.reward_range && std::isfinite(end)) imagined.Include(end);
  }
  const double value = sums.origin + mean;
  margins.Imagine((options.Possible().Clamp(imagined) + -value).Times(1 / n));
  const Range interval = margins.Around(n - 1) + later.Times(sums.rest / n) + value;
  return MeanValue{.value = value,
                   .coverage = 1 - sums.rest / n,
                   .interval = options.Possible().Clamp(interval),
                   .assumed_rewards = rewards};
}

void EpisodeReturns::Exchange(Archive& archive) {
  archive("open", open_);
  archive("sums", sums_);
}

}  // namespace markval::learn
