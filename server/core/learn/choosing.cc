#include "server/core/learn/choosing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/scramble.h"
#include "server/core/criteria/solve.h"

namespace markval::learn {
namespace {

constexpr int kFolds = 5;
// A pair with at most so many samples gives each fold an equal share. Past that, chance does so
// nearly enough.
constexpr double kMostDealtEvenly = 50;
// Less than this share of a number is taken as the error of rounding it.
constexpr double kRounding = 1e-12;

using Shares = std::array<double, kFolds>;

// Solves the model of `count(atom)` samples of each atom.
template <typename Count>
absl::StatusOr<Optimum> Optimize(const Samples& samples, const Count& count, const Caution& caution,
                                 const LearnerOptions& options, Job& job) {
  const double sign = options.sign();
  PairColumns columns;
  Array<int32_t> source;  // Of each of the model's pairs.
  for (int32_t state = 0; state < samples.states(); ++state) {
    job.PollAt(state);
    const size_t first = source.size();
    for (const uint32_t pair : samples.PairsOf(state)) {
      for (const uint32_t a : samples.pairs[pair].atoms()) columns.Add(samples.atoms[a], count(a));
      if (columns.weight() == 0) continue;
      const bool wary = !caution.resting.empty() && !caution.resting[pair];
      const double penalty = wary ? caution.penalty / std::sqrt(columns.weight()) : 0;
      // With no discount, a cycle that gains must not seem endless just because no end was seen.
      if (wary && options.gamma == 1 && sign * columns.mean_reward() > 0)
        columns.Add({Outcome::kEnd, columns.mean_reward(), 1}, 1);
      columns.EndPair(state, samples.pairs[pair].action, -sign * penalty);
      source.push_back(static_cast<int32_t>(pair));
    }
    if (source.size() > first) continue;
    columns.Add({Outcome::kEnd, caution.dead_ends[state], 1}, 1);
    columns.EndPair(state, 0);
    source.push_back(-1);
  }
  ASSIGN_OR_RETURN(const Model model, columns.Build(samples.states()));
  ASSIGN_OR_RETURN(
      criteria::Solution solution,
      criteria::Solve(model,
                      {criteria::Discounted{options.gamma, /*q=*/true}, nullptr, options.minimize},
                      job));
  Optimum optimum{Array<int32_t>(samples.states(), -1), std::move(solution.values),
                  Array<double>(samples.pairs.size(), NAN)};
  for (int32_t state = 0; state < samples.states(); ++state) {
    for (const uint32_t pair : model.dynamics.pairs(state)) {
      if (source[pair] < 0) continue;
      optimum.q[source[pair]] = solution.q[pair];
      if (model.action[pair] == solution.policy[state]) optimum.pair[state] = source[pair];
    }
  }
  return optimum;
}

// The nearest value that the declared ranges allow, and that a model can pay in one step.
double AsReward(double value, const LearnerOptions& options) {
  return std::clamp(options.Possible().Clamp(value), -kMaxReward, kMaxReward);
}

// The worst reward seen, or none, for ever. At gamma 1 the horizon is the number of states.
double WorstValue(const Samples& samples, const LearnerOptions& options) {
  Range rewards = samples.rewards;
  rewards.Include(0);
  const Range returns =
      ReturnsOf(rewards, options.gamma < 1 ? options.gamma : 1 - 1.0 / samples.states());
  return AsReward(options.minimize ? returns.high : returns.low, options);
}

// NaN if no pair has two samples to tell it by.
double PooledDeviation(const Samples& samples, View<double> values, double gamma) {
  double spread = 0;
  double freedom = 0;
  double size = 0;
  for (const Samples::Pair& pair : samples.pairs) {
    const double mean = samples.MeanTarget(pair, values, gamma);
    const bool finite = std::isfinite(mean);
    double mean_reward = 0;
    for (const uint32_t a : pair.atoms())
      mean_reward += samples.atoms[a].count * samples.atoms[a].reward / pair.count;
    for (const uint32_t a : pair.atoms()) {
      const Samples::Atom& atom = samples.atoms[a];
      spread += atom.count * std::pow(finite ? Samples::Target(atom, values, gamma) - mean
                                             : atom.reward - mean_reward,
                                      2);
    }
    freedom += std::max(pair.count - 1, 0.0);
    size = std::max(size, std::abs(finite ? mean : mean_reward));
  }
  const double deviation = freedom > 0 ? std::sqrt(spread / freedom) : NAN;
  return deviation < kRounding * size ? 0 : deviation;
}

Flags RestingPairs(const Samples& samples, View<double> values) {
  const auto rests = [&](uint32_t a) {
    const Samples::Atom& atom = samples.atoms[a];
    return atom.reward == 0 && atom.next_state != Outcome::kEnd && values[atom.next_state] == 0;
  };
  Flags resting;
  for (const Samples::Pair& pair : samples.pairs)
    resting.push_back(std::ranges::all_of(pair.atoms(), rests) ? 1 : 0);
  return resting;
}

// Where an action has a close rival, the folds' choices hang on the same luck, so their samples are
// not independent. For each state, this is the mean variance of the action's value and its closest
// rival's, times a weight that falls from 1 as the gap between them outgrows its noise.
Array<double> DoubtOfRivals(const Samples& samples, const Optima& optima) {
  Array<double> doubt(samples.states(), 0);
  for (int32_t state = 0; state < samples.states() && optima.deviation > 0; ++state) {
    const int32_t own = optima.cautious.pair[state];
    for (const uint32_t pair : samples.PairsOf(state)) {
      const double gap = optima.cautious.q[own] - optima.cautious.q[pair];
      if (std::cmp_equal(pair, own) || !std::isfinite(gap)) continue;
      const double variance = std::pow(optima.deviation, 2) *
                              (1 / samples.pairs[own].count + 1 / samples.pairs[pair].count);
      doubt[state] = std::max(doubt[state], variance / 2 * std::exp(-gap * gap / variance / 2));
    }
  }
  return doubt;
}

// Deals the samples of pairs into folds at random, but alike for the same data.
class Dealer {
 public:
  using result_type = uint64_t;  // It is its own source of random bits.
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return UINT64_MAX; }
  uint64_t operator()() { return Scramble(Scramble(draws_++)); }

  // How much of each atom each fold gets.
  Array<Shares> Deal(const Samples& samples) {
    Array<Shares> shares(samples.atoms.size(), Shares{});
    for (const Samples::Pair& pair : samples.pairs) Deal(samples, pair, shares);
    return shares;
  }

 private:
  void Deal(const Samples& samples, const Samples::Pair& pair, Array<Shares>& shares) {
    deck_.clear();
    for (const uint32_t a : pair.atoms()) {
      const double count = samples.atoms[a].count;
      const double whole = std::floor(count);
      if (count > whole) shares[a][(*this)() % kFolds] += count - whole;
      if (pair.count <= kMostDealtEvenly) {
        deck_.insert(deck_.end(), static_cast<size_t>(whole), a);
      } else {
        Scatter(static_cast<int64_t>(whole), shares[a]);
      }
    }
    const uint64_t first = (*this)() % kFolds;
    for (size_t left = deck_.size(); left > 0; --left) {
      std::swap(deck_[(*this)() % left], deck_[left - 1]);
      ++shares[deck_[left - 1]][(first + left) % kFolds];
    }
  }

  // Puts each of so many samples in any fold.
  void Scatter(int64_t count, Shares& shares) {
    constexpr int64_t kMostDrawnSingly = 100;
    for (int fold = 0; count > kMostDrawnSingly; ++fold) {
      const int64_t part = fold + 1 == kFolds ? count
                                              : std::binomial_distribution<int64_t>(
                                                    count, 1.0 / (kFolds - fold))(*this);
      shares[fold] += static_cast<double>(part);
      count -= part;
      if (count > kMostDrawnSingly) continue;
      for (; count > 0; --count) ++shares[fold + 1 + (*this)() % (kFolds - fold - 1)];
    }
    for (; count > 0; --count) ++shares[(*this)() % kFolds];
  }

  uint64_t draws_ = 0;
  std::vector<uint32_t> deck_;
};

absl::StatusOr<Optimum> WithoutFold(int fold, const Samples& samples, View<Shares> shares,
                                    const Caution& caution, const LearnerOptions& options,
                                    Job& job) {
  const auto others = [&](uint32_t a) {
    const double count = samples.atoms[a].count - shares[a][fold];
    return count > kRounding * samples.atoms[a].count ? count : 0;
  };
  return Optimize(samples, others, caution, options, job);
}

// The same samples, with an atom for the `kept` part of each and one for the rest. The `weights` of
// the kept parts become those of the new atoms.
Samples Parted(const Samples& samples, View<double> kept, Array<double>& weights) {
  const Array<double> given = std::exchange(weights, {});
  Samples parted{samples.first_pair, samples.pairs, {}, samples.rewards, samples.ends};
  for (Samples::Pair& pair : parted.pairs) {
    const auto first = static_cast<uint32_t>(parted.atoms.size());
    for (const uint32_t a : pair.atoms()) {
      const auto [next_state, reward, count] = samples.atoms[a];
      for (const auto& [part, counted] : {std::pair(kept[a], given[a]), {count - kept[a], 0.0}}) {
        if (!(part > kRounding * count)) continue;
        parted.atoms.push_back({next_state, reward, part});
        weights.push_back(counted);
      }
    }
    pair.first_atom = first;
    pair.end_atom = parted.atoms.size();
  }
  return parted;
}

}  // namespace

absl::StatusOr<Optima> Optima::Of(const Samples& samples, const LearnerOptions& options,
                                  bool real_states, Job& job) {
  const auto all = [&](uint32_t a) { return samples.atoms[a].count; };
  const double worst = WorstValue(samples, options);
  const double nothing = AsReward(0, options);
  Optima optima;
  Caution& caution = optima.caution;
  caution.dead_ends.assign(samples.states(), real_states ? nothing : worst);
  ASSIGN_OR_RETURN(optima.plain, Optimize(samples, all, caution, options, job));
  if (options.caution == 0) {
    optima.cautious = optima.plain;
    return optima;
  }
  optima.deviation = PooledDeviation(samples, optima.plain.values, options.gamma);
  caution.penalty = optima.deviation > 0 ? options.caution.value_or(1) * optima.deviation : 0;
  caution.resting = options.gamma == 1 ? RestingPairs(samples, optima.plain.values)
                                       : Flags(samples.pairs.size(), 0);
  Array<double> entered(samples.states(), 0);
  for (const Samples::Atom& atom : samples.atoms) {
    if (atom.next_state != Outcome::kEnd) entered[atom.next_state] += atom.count;
  }
  for (int32_t state = 0; state < samples.states(); ++state) {
    const bool is_end = real_states && !samples.ends && samples.PairsOf(state).empty() &&
                        entered[state] >= kVisitsToTrust;
    caution.dead_ends[state] = is_end ? nothing : worst;
  }
  ASSIGN_OR_RETURN(optima.cautious, Optimize(samples, all, caution, options, job));
  return optima;
}

Following FollowingOf(const Samples& samples, const Optimum& optimum) {
  Following following{Array<double>(samples.atoms.size(), 0), Array<double>(samples.states(), 1)};
  for (int32_t state = 0; state < samples.states(); ++state) {
    if (optimum.pair[state] < 0) continue;
    const Samples::Pair& pair = samples.pairs[optimum.pair[state]];
    following.untried[state] = 0;
    for (const uint32_t a : pair.atoms()) following.chance[a] = 1 / pair.count;
  }
  return following;
}

absl::StatusOr<Judgement> Judgement::Of(const Samples& samples, const Optima& optima,
                                        const LearnerOptions& options, Job& job) {
  const Array<Shares> shares = Dealer().Deal(samples);
  Judgement judgement{.doubt = DoubtOfRivals(samples, optima)};
  Array<double> kept(samples.atoms.size(), 0);
  Array<double> weights(samples.atoms.size(), 0);
  for (int fold = 0; fold < kFolds; ++fold) {
    ASSIGN_OR_RETURN(const Optimum optimum,
                     WithoutFold(fold, samples, shares, optima.caution, options, job));
    const auto held = [&](uint32_t pair) {
      double count = 0;
      for (const uint32_t a : samples.pairs[pair].atoms()) count += shares[a][fold];
      return count;
    };
    for (int32_t state = 0; state < samples.states(); ++state) {
      const int32_t own = optima.cautious.pair[state];
      const int32_t chosen = optimum.pair[state];
      if (chosen < 0 || samples.PairsOf(state).size() == 1) continue;
      const double gap = optima.cautious.q[own] - optima.cautious.q[chosen];
      if (std::isfinite(gap)) judgement.doubt[state] += gap * gap / kFolds;
      // An action too rare to be in this fold is judged by the others that are as rare.
      const bool absent = held(chosen) == 0;
      const auto judges = [&](uint32_t pair) {
        return absent ? samples.pairs[pair].count < kFolds : std::cmp_equal(pair, chosen);
      };
      double count = 0;
      for (const uint32_t pair : samples.PairsOf(state) | std::views::filter(judges))
        count += held(pair);
      if (count == 0) continue;
      for (const uint32_t pair : samples.PairsOf(state) | std::views::filter(judges)) {
        for (const uint32_t a : samples.pairs[pair].atoms()) {
          kept[a] += shares[a][fold];
          weights[a] += shares[a][fold] / count;  // Each fold counts the same.
        }
      }
    }
  }
  for (int32_t state = 0; state < samples.states(); ++state) {
    if (std::ranges::any_of(samples.AtomsOf(state), [&](uint32_t a) { return kept[a] > 0; }))
      continue;
    for (const uint32_t a : samples.AtomsOf(state)) kept[a] = weights[a] = samples.atoms[a].count;
  }
  judgement.samples = Parted(samples, kept, weights);
  judgement.following = Following::Pooling(judgement.samples, weights);
  return judgement;
}

absl::StatusOr<Judgement> Judgement::OfAnchors(const Samples& samples, const Optima& optima,
                                               const LearnerOptions& options, Job& job) {
  const Array<Shares> shares = Dealer().Deal(samples);
  Array<double> luck(samples.states(), 0);
  Array<double> held(samples.states(), 0);
  for (int fold = 0; fold < kFolds; ++fold) {
    ASSIGN_OR_RETURN(const Optimum optimum,
                     WithoutFold(fold, samples, shares, optima.caution, options, job));
    for (int32_t state = 0; state < samples.states(); ++state) {
      if (optimum.pair[state] < 0 || samples.PairsOf(state).size() == 1) continue;
      const Samples::Pair& pair = samples.pairs[optimum.pair[state]];
      const double mean = samples.MeanTarget(pair, optima.plain.values, options.gamma);
      if (!std::isfinite(mean)) continue;
      held[state] += pair.count / kFolds;
      for (const uint32_t a : pair.atoms())
        luck[state] +=
            shares[a][fold] *
            (mean - Samples::Target(samples.atoms[a], optima.plain.values, options.gamma));
    }
  }
  Judgement judgement{samples, FollowingOf(samples, optima.cautious)};
  for (int32_t state = 0; state < samples.states(); ++state) {
    if (held[state] == 0) continue;
    for (const uint32_t a : samples.AtomsOf(state))
      judgement.samples.atoms[a].reward -= luck[state] / held[state];
  }
  return judgement;
}

}  // namespace markval::learn
