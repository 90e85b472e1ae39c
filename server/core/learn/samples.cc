#include "server/core/learn/samples.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/model/builder.h"

namespace markval::learn {
namespace {

// A central moment below this share of the raw one may be only the rounding of the sums.
constexpr double kRoundingOfSums = 1e-10;

void AddAtoms(const Tally& tally, Array<Samples::Atom>& atoms) {
  const auto [outcome, n, sum, square, cube] = tally;
  const double mean = sum / n;
  const double variance = square / n - mean * mean;
  if (n < 2 || !(variance > kRoundingOfSums * square / n))
    return atoms.push_back({outcome.next_state, mean, n});
  const double third = cube / n - mean * (3 * variance + mean * mean);
  const bool skewed =
      std::isfinite(third) && std::abs(third) > kRoundingOfSums * std::abs(cube / n);
  const double skew = skewed ? third / variance / std::sqrt(variance) : 0;
  // A law of two points, with chance p of the higher, has the skew (1 - 2p) / sqrt(p (1 - p)).
  const double high = std::clamp(std::round(n * (1 - skew / std::hypot(skew, 2)) / 2), 1.0, n - 1);
  const double low = n - high;
  atoms.push_back({outcome.next_state, mean - std::sqrt(variance * high / low), low});
  atoms.push_back({outcome.next_state, mean + std::sqrt(variance * low / high), high});
}

}  // namespace

Samples Samples::Of(TallyTable::Copy tallies, int32_t states) {
  Samples samples{.rewards = tallies.rewards};
  Array<Pair>& pairs = samples.pairs;
  for (const Tally& tally : tallies.Sorted()) {
    const auto [state, action, next_state] = tally.outcome;
    const bool new_state = std::ssize(samples.first_pair) <= state;
    samples.first_pair.resize(state + 1, pairs.size());
    if (new_state || pairs.back().action != action)
      pairs.push_back({action, static_cast<uint32_t>(samples.atoms.size()), 0, 0});
    AddAtoms(tally, samples.atoms);
    pairs.back().end_atom = samples.atoms.size();
    pairs.back().count += tally.count;
    samples.ends |= next_state == Outcome::kEnd;
  }
  samples.first_pair.resize(states + 1, pairs.size());
  // Tallies that were stored with no range have only their atoms to show it.
  for (const Atom& atom : samples.atoms) samples.rewards.Include(atom.reward);
  if (samples.rewards.empty()) samples.rewards = {0, 0};
  return samples;
}

double Samples::Visits(int32_t state) const {
  double visits = 0;
  for (const uint32_t pair : PairsOf(state)) visits += pairs[pair].count;
  return visits;
}

double Samples::MeanTarget(const Pair& pair, View<double> values, double gamma) const {
  double sum = 0;
  for (const uint32_t a : pair.atoms()) sum += atoms[a].count * Target(atoms[a], values, gamma);
  return sum / pair.count;
}

absl::StatusOr<Model> Samples::Tried() const {
  if (atoms.empty()) return Error(kNoAnswer, "the session has no data");
  PairColumns columns;
  for (int32_t state = 0; state < states(); ++state) {
    for (const uint32_t pair : PairsOf(state)) {
      for (const uint32_t a : pairs[pair].atoms()) columns.Add(atoms[a], atoms[a].count);
      columns.EndPair(state, pairs[pair].action);
    }
  }
  return columns.Build(states());
}

void PairColumns::Add(const Samples::Atom& atom, double weight) {
  if (!(weight > 0)) return;
  weight_ += weight;
  pay_ += weight * atom.reward;
  if (atom.next_state == Outcome::kEnd) {
    ending_ += weight;
  } else if (next_state_.size() > first_ && next_state_.back() == atom.next_state) {
    probability_.back() += weight;
  } else {
    next_state_.push_back(atom.next_state);
    probability_.push_back(weight);
  }
}

void PairColumns::EndPair(int32_t state, int32_t action, double extra) {
  state_.push_back(state);
  action_.push_back(action);
  reward_.push_back(std::clamp(std::exchange(pay_, 0) / weight_ + extra, -kMaxReward, kMaxReward));
  termination_.push_back(std::exchange(ending_, 0) / weight_);
  successors_.push_back(static_cast<int32_t>(next_state_.size() - first_));
  for (; first_ < next_state_.size(); ++first_) probability_[first_] /= weight_;
  weight_ = 0;
}

absl::StatusOr<Model> PairColumns::Build(int32_t states) const {
  ModelBuilder builder(states, std::ssize(state_), std::ssize(next_state_));
  RETURN_IF_ERROR(builder.Add(
      {state_, action_, reward_, successors_, termination_, next_state_, probability_}));
  return std::move(builder).Finish();
}

}  // namespace markval::learn
