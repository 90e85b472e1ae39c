#include "server/core/learn/empirical.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/limits.h"
#include "server/core/model/builder.h"
#include "server/core/solve/graph.h"
#include "server/core/solve/occupancy.h"

namespace markval {
namespace {

using Run = std::span<const Tally>;

// Removes from the front of `tallies`, and returns, those that `same` accepts.
template <typename Same>
Run TakeWhile(Run& tallies, const Same& same) {
  const size_t size = std::ranges::find_if_not(tallies, same, &Tally::outcome) - tallies.begin();
  return std::exchange(tallies, tallies.subspan(size)).first(size);
}

Run OfAction(Run tallies, int32_t action) {
  return std::ranges::equal_range(tallies, action, {},
                                  [](const Tally& t) { return t.outcome.action; });
}

// The columns of a model, a pair at a time.
struct Pairs {
  void Add(int32_t in_state, int32_t by_action, Run outcomes, double fill) {
    Tally total{};
    for (const Tally& tally : outcomes) {
      total.count += tally.count;
      total.reward += tally.reward;
    }
    state.push_back(in_state);
    action.push_back(by_action);
    count.push_back(total.count);
    reward.push_back(outcomes.empty() ? fill : total.reward / total.count);
    termination.push_back(outcomes.empty() ? 1 : 0);
    successors.push_back(0);
    for (const Tally& tally : outcomes) {
      if (tally.outcome.next_state == Outcome::kEnd) {
        termination.back() = tally.count / total.count;
      } else {
        ++successors.back();
        next_state.push_back(tally.outcome.next_state);
        probability.push_back(tally.count / total.count);
      }
    }
  }

  void AddTried(Run tallies) {
    while (!tallies.empty()) {
      const Outcome first = tallies[0].outcome;
      const auto same = [&](const Outcome& o) {
        return o.state == first.state && o.action == first.action;
      };
      Add(first.state, first.action, TakeWhile(tallies, same), 0);
    }
  }

  absl::StatusOr<Model> Build(int32_t states) const {
    ModelBuilder builder(states);
    RETURN_IF_ERROR(
        builder.Add({state, action, reward, successors, termination, next_state, probability}));
    return std::move(builder).Finish();
  }

  Array<int32_t> state, action, successors, next_state;
  Array<double> reward, termination, probability, count;
};

// What can be earned from any state on, where each step pays within `rewards`.
Range Returns(Range rewards, double gamma) {
  const auto for_ever = [&](double reward) { return reward == 0 ? 0 : reward / (1 - gamma); };
  return {std::min(rewards.low, for_ever(rewards.low)),
          std::max(rewards.high, for_ever(rewards.high))};
}

Range Possible(const Setup& setup) {
  Range range =
      setup.reward_range ? Returns(*setup.reward_range, setup.gamma) : Range{-HUGE_VAL, HUGE_VAL};
  if (!setup.return_range) return range;
  return {std::clamp(range.low, setup.return_range->low, setup.return_range->high),
          std::clamp(range.high, setup.return_range->low, setup.return_range->high)};
}

// The worst that the data makes plausible, so that no policy is drawn to where there is none. At
// gamma 1 the horizon is taken to be the number of states.
double Worst(Run tallies, int32_t states, const Setup& setup) {
  Range seen{0, 0};
  for (const Tally& tally : tallies) {
    seen = {std::min(seen.low, tally.reward / tally.count),
            std::max(seen.high, tally.reward / tally.count)};
  }
  const Range returns = Returns(seen, setup.gamma < 1 ? setup.gamma : 1 - 1.0 / states);
  return setup.minimize ? returns.high : returns.low;
}

// The states of cycles that the data never leaves, but which are seldom seen or whose pay would
// pass what is `possible`. Their way out has yet to be seen.
Flags DoubtfulCycles(const Model& model, View<double> count, Range possible, Job& job) {
  const Dynamics& dynamics = model.dynamics;
  Flags endless(dynamics.states(), 0);
  const Graph graph(dynamics, job);
  const Components classes = graph.ClosedClasses(graph.AllPairs());
  Flags beyond(classes.count, 0);
  for (size_t pair = 0; pair < dynamics.pair_count(); ++pair) {
    const int32_t closed = classes.of[graph.StateOf(pair)];
    const double reward = model.reward[pair];
    if (closed >= 0 && reward != 0 &&
        (count[pair] < kVisitsToTrustACycle ||
         std::isfinite(reward > 0 ? possible.high : possible.low)))
      beyond[closed] = 1;
  }
  for (int32_t s = 0; s < dynamics.states(); ++s)
    endless[s] = classes.of[s] >= 0 && beyond[classes.of[s]];
  return endless;
}

}  // namespace

absl::Status Empirical::Build(int32_t states, int32_t actions, const Policy* policy,
                              const Flags& ignored, Policy& followed, Job& job) {
  Pairs pairs;
  followed = {};
  SparseRows chances;
  Run rest = tallies;
  for (int32_t state = 0; state < states; ++state) {
    job.PollAt(state);
    Run seen = TakeWhile(rest, [&](const Outcome& outcome) { return outcome.state == state; });
    if (ignored[state]) seen = {};
    const size_t first = pairs.state.size();
    if (policy == nullptr) {
      pairs.AddTried(seen);
    } else {
      policy->Chances({{&state, 1}}, actions, chances);
      for (const uint32_t e : chances.entries(0)) {
        pairs.Add(state, chances.column[e], OfAction(seen, chances.column[e]), fill);
        followed.entries.push_back({state, chances.column[e], chances.value[e]});
      }
    }
    if (pairs.state.size() == first) pairs.Add(state, 0, {}, fill);
  }
  ASSIGN_OR_RETURN(model, pairs.Build(states));
  count = std::move(pairs.count);
  return absl::OkStatus();
}

absl::StatusOr<Empirical> Empirical::Fit(std::vector<Tally> tallies, int32_t states,
                                         int32_t actions, const Policy* policy, const Setup& setup,
                                         Job& job) {
  Empirical fit{std::move(tallies), setup.gamma, Possible(setup)};
  // A real state that is never left is most often an unmarked end. An anchor is not.
  const bool wary = policy == nullptr && actions > 1 && !setup.map().traits().table;
  fit.fill =
      std::clamp(wary ? Worst(fit.tallies, states, setup) : 0, fit.possible.low, fit.possible.high);
  fit.fill = std::clamp(fit.fill, -kMaxReward, kMaxReward);
  Policy followed;
  RETURN_IF_ERROR(fit.Build(states, actions, policy, Flags(states, 0), followed, job));
  if (setup.gamma == 1 && (policy != nullptr || actions == 1)) {
    const Flags doubtful = DoubtfulCycles(fit.model, fit.count, fit.possible, job);
    if (std::ranges::count(doubtful, 1) > 0)
      RETURN_IF_ERROR(fit.Build(states, actions, policy, doubtful, followed, job));
  }

  SolveOptions question{.gamma = setup.gamma, .minimize = setup.minimize, .q = true};
  ASSIGN_OR_RETURN(fit.solution, policy != nullptr ? Evaluate(fit.model, followed, question, job)
                                                   : Solve(fit.model, question, job));
  if (policy == nullptr) followed = DeterministicPolicy(fit.model, fit.solution.policy);
  ASSIGN_OR_RETURN(fit.taken, PairWeights(followed, fit.model));

  // Paying 1 at each untried pair gives the discounted chance of reaching one.
  fit.coverage.assign(states, 1);
  if (std::ranges::count(fit.count, 0) == 0) return fit;
  Array<double> untried(fit.count.size());
  std::ranges::transform(fit.count, untried.begin(), [](double n) { return n == 0 ? 1 : 0; });
  question.q = false;
  fit.model.reward.swap(untried);
  ASSIGN_OR_RETURN(const Solution missing, Evaluate(fit.model, followed, question, job));
  fit.model.reward.swap(untried);
  for (int32_t s = 0; s < states; ++s) {
    const double coverage = 1 - missing.values[s];
    fit.coverage[s] = coverage < missing.error_bound       ? 0
                      : coverage > 1 - missing.error_bound ? 1
                                                           : coverage;
  }
  return fit;
}

MeanValue Empirical::Interval(View<double> start, double samples, Job& job) const {
  constexpr double kEnough = 100;  // Samples of a pair, below which the interval can be too narrow.
  const Dynamics& dynamics = model.dynamics;
  const Array<double>& values = solution.values;
  const SolveOptions unlimited;
  Monitor monitor(unlimited, job);
  const Choices choices{{}, taken};
  const Array<double> visits = ExpectedVisits(dynamics, choices, start, gamma, monitor).states;
  const Flags reached = Reached(PolicyRows(dynamics, choices, {}, {}, job), start);

  // For each pair, the sum of the squares by which r + gamma V(y) misses its mean.
  Array<double> spread(count.size(), 0);
  double all_spread = 0;
  double all_freedom = 0;
  Run rest = tallies;
  for (int32_t s = 0; s < dynamics.states(); ++s) {
    const Run seen = TakeWhile(rest, [&](const Outcome& outcome) { return outcome.state == s; });
    for (const uint32_t pair : dynamics.pairs(s)) {
      if (!reached[s] || count[pair] == 0) continue;
      for (const auto& [outcome, n, reward, square] : OfAction(seen, model.action[pair])) {
        const double future =
            outcome.next_state == Outcome::kEnd ? 0 : gamma * values[outcome.next_state];
        spread[pair] += std::max(square - reward * reward / n, 0.0) +
                        n * std::pow(reward / n + future - solution.q[pair], 2);
      }
      all_spread += spread[pair];
      all_freedom += count[pair] - 1;
    }
  }

  MeanValue mean;
  double variance = 0;
  double unseen = 0;
  bool reaches_unseen = false;
  double seldom = 0;
  double total = 0;
  for (int32_t s = 0; s < dynamics.states(); ++s) {
    if (start[s] > 0) mean.value += start[s] * values[s];
    if (!reached[s] || std::isinf(visits[s])) continue;  // At rest for ever, on no pay.
    choices.ForEach(dynamics, s, [&](uint32_t pair, double chance) {
      const double weight = visits[s] * chance;
      total += weight;
      if (count[pair] < kEnough) seldom += weight;
      if (count[pair] == 0) {
        unseen += weight;
        reaches_unseen |= weight > 0 || gamma > 0;
      } else {  // One more sample, as varied as the average, keeps a few alike from claiming no
                // doubt.
        variance += weight * weight * (spread[pair] + all_spread / all_freedom) /
                    (count[pair] * count[pair]);
      }
    });
  }
  for (int32_t s = 0; s < dynamics.states(); ++s) {
    if (start[s] > 0)
      variance += start[s] * std::pow(values[s] - mean.value, 2) / std::max(samples - 1, 1.0);
  }
  unseen = reaches_unseen ? std::clamp(unseen, 1e-300, 1.0) : 0;
  const double margin =
      std::isnan(variance) ? HUGE_VAL : 1.96 * std::sqrt(variance) + solution.error_bound;
  Range interval = possible;
  if (std::isfinite(mean.value)) {
    interval = {mean.value - margin + (unseen > 0 ? unseen * (possible.low - fill) : 0),
                mean.value + margin + (unseen > 0 ? unseen * (possible.high - fill) : 0)};
  }
  mean.interval = {std::clamp(interval.low, possible.low, possible.high),
                   std::clamp(interval.high, possible.low, possible.high)};
  mean.coverage = 1 - unseen;
  mean.seldom = total > 0 ? seldom / total : 0;
  return mean;
}

absl::StatusOr<Model> Empirical::Tried() const {
  if (tallies.empty()) return Error(kNoAnswer, "the session has no data");
  Pairs pairs;
  pairs.AddTried(tallies);
  return pairs.Build(model.dynamics.states());
}

FeatureModel Empirical::Chain(Job& job) const {
  FeatureModel chain{Array<double>(model.dynamics.states(), 0),
                     PolicyRows(model.dynamics, {{}, taken}, {}, {}, job)};
  for (int32_t s = 0; s < model.dynamics.states(); ++s) {
    for (const uint32_t pair : model.dynamics.pairs(s))
      chain.reward[s] += taken[pair] * model.reward[pair];
  }
  return chain;
}

}  // namespace markval
