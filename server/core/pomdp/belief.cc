#include "server/core/pomdp/belief.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/core/base/limits.h"
#include "server/core/model/outcomes.h"
#include "server/core/model/policy.h"

namespace markval::pomdp {
namespace {

// No possible state's chance falls below this, so none is lost to underflow.
constexpr double kLeastChance = 1e-200;

// Where an action leads, before anything is seen. It lasts until this thread's next call.
const Belief& Predict(const Model& pomdp, const Belief& belief, int32_t action) {
  thread_local Belief predicted;
  thread_local std::vector<double> sums;  // All 0 between calls.
  const Dynamics& dynamics = pomdp.dynamics;
  const SparseRows& rows = dynamics.rows;
  const size_t actions = pomdp.spaces->actions.size();
  if (std::ssize(sums) < dynamics.states()) sums.resize(dynamics.states());
  double* const sum = sums.data();
  std::vector<int32_t>& states = predicted.state;
  states.clear();
  for (size_t k = 0; k < belief.size();) {
    // States that lead alike, as after a reset, often come together.
    const uint32_t row = dynamics.row(belief.state[k] * actions + action);
    double chance = belief.chance[k];
    for (++k; k < belief.size() && dynamics.row(belief.state[k] * actions + action) == row; ++k)
      chance += belief.chance[k];
    for (const uint32_t e : rows.entries(row)) {
      if (sum[rows.column[e]] == 0) states.push_back(rows.column[e]);
      sum[rows.column[e]] += chance * rows.value[e] + kLeastChance;
    }
  }
  constexpr size_t kStepsOfASort = 8;  // For each entry, in steps of a pass over all states.
  if (kStepsOfASort * states.size() > static_cast<size_t>(dynamics.states())) {
    for (int32_t state = 0, found = 0; found < std::ssize(states); ++state) {
      states[found] = state;
      found += sum[state] != 0 ? 1 : 0;
    }
  } else if (!std::ranges::is_sorted(states)) {
    std::ranges::sort(states);
  }
  predicted.chance.resize(states.size());
  for (size_t k = 0; k < states.size(); ++k) predicted.chance[k] = std::exchange(sum[states[k]], 0);
  return predicted;
}

double Normalise(Belief& belief) {
  const double total = std::reduce(belief.chance.begin(), belief.chance.end());
  for (double& chance : belief.chance) chance *= 1 / total;
  return total;
}

}  // namespace

Belief Belief::Of(View<double> chances) {
  Belief belief;
  const auto possible = std::ranges::count_if(chances, [](double chance) { return chance > 0; });
  belief.state.reserve(possible);
  belief.chance.reserve(possible);
  for (int32_t state = 0; state < std::ssize(chances); ++state) {
    if (chances[state] <= 0) continue;
    belief.state.push_back(state);
    belief.chance.push_back(chances[state]);
  }
  Normalise(belief);
  return belief;
}

void Belief::Spread(std::span<double> chances) const {
  std::ranges::fill(chances, 0);
  for (size_t k = 0; k < size(); ++k) chances[state[k]] = chance[k];
}

View<Branch> Branches(const Model& pomdp, const Belief& belief, int32_t action) {
  thread_local std::vector<Branch> branches;
  thread_local std::vector<uint32_t> places;  // Of each observation. Stale entries are harmless.
  const SparseRows& rows = pomdp.sensor->rows;
  const size_t actions = pomdp.spaces->actions.size();
  if (std::ssize(places) < pomdp.sensor->observations.size())
    places.resize(pomdp.sensor->observations.size());
  const Belief& predicted = Predict(pomdp, belief, action);
  size_t count = 0;
  for (size_t k = 0; k < predicted.size(); ++k) {
    for (const uint32_t e : rows.entries(predicted.state[k] * actions + action)) {
      uint32_t& place = places[rows.column[e]];
      if (place >= count || branches[place].observation != rows.column[e]) {
        if (count == branches.size()) branches.emplace_back();
        place = count++;
        branches[place].observation = rows.column[e];
        branches[place].belief.state.clear();
        branches[place].belief.chance.clear();
      }
      branches[place].belief.state.push_back(predicted.state[k]);
      branches[place].belief.chance.push_back(predicted.chance[k] * rows.value[e] + kLeastChance);
    }
  }
  for (size_t i = 0; i < count; ++i) branches[i].chance = Normalise(branches[i].belief);
  return {branches.data(), count};
}

double Observe(const Model& pomdp, int32_t action, int32_t observation, Belief& belief) {
  const SparseRows& rows = pomdp.sensor->rows;
  const size_t actions = pomdp.spaces->actions.size();
  const Belief& predicted = Predict(pomdp, belief, action);
  bool possible = false;
  for (size_t k = 0; k < predicted.size(); ++k) {
    const View<int32_t> seen = rows.columns(predicted.state[k] * actions + action);
    const auto found = std::ssize(seen) == pomdp.sensor->observations.size()
                           ? seen.begin() + observation
                           : std::ranges::lower_bound(seen, observation);
    if (found == seen.end() || *found != observation) continue;
    if (!std::exchange(possible, true)) {
      belief.state.clear();
      belief.chance.clear();
    }
    belief.state.push_back(predicted.state[k]);
    belief.chance.push_back(predicted.chance[k] * rows.value[&*found - rows.column.data()] +
                            kLeastChance);
  }
  return possible ? Normalise(belief) : 0;
}

absl::StatusOr<double> CheckedObserve(const Model& pomdp, int32_t action, int32_t observation,
                                      Belief& belief) {
  const Labels& actions = pomdp.spaces->actions;
  const Labels& observations = pomdp.sensor->observations;
  if (action < 0 || action >= actions.size() || observation < 0 ||
      observation >= observations.size()) {
    return Error(kBadBatch,
                 "action is {} and observation is {}; they must be from 0 to {} and 0 to {}",
                 action, observation, actions.size() - 1, observations.size() - 1);
  }
  const double chance = Observe(pomdp, action, observation, belief);
  if (chance > 0) return chance;
  return Error(kImpossibleObservation, "observation {} cannot follow action {} from this belief",
               Quote(observations[observation]), Quote(actions[action]));
}

absl::Status CheckBeliefs(const States& points) {
  for (size_t i = 0; i < points.size(); ++i) {
    const View<double> point = points.Part(i, 1).numbers;
    const double total = std::reduce(point.begin(), point.end());
    if (std::abs(total - 1) <= kSumTolerance && std::ranges::min(point) >= 0) continue;
    return AtRow(i, Error(kBadBatch,
                          "a belief sums to {:.10g} and its least entry is {}; it must sum to 1, "
                          "with none negative",
                          total, std::ranges::min(point)));
  }
  return absl::OkStatus();
}

Episode::Episode(const Model& pomdp, const Belief& start, uint64_t seed)
    : pomdp_(&pomdp),
      random_(seed),
      belief_(start),
      state_(start.state[Draw(start.chance, Uniform())]) {}

std::pair<int32_t, double> Episode::Step(int32_t action) {
  const size_t actions = pomdp_->spaces->actions.size();
  const Transition step = PairOutcomes(*pomdp_, state_, state_ * actions + action).Draw(Uniform());
  state_ = step.next_state;
  const SparseRows& rows = pomdp_->sensor->rows;
  const size_t row = state_ * actions + action;
  const int32_t observation = rows.columns(row)[Draw(rows.values(row), Uniform())];
  Observe(*pomdp_, action, observation, belief_);
  return {observation, step.reward};
}

bool Episode::Over() const {
  const Dynamics& dynamics = pomdp_->dynamics;
  return std::ranges::all_of(belief_.state, [&](int32_t state) {
    return std::ranges::all_of(dynamics.pairs(state), [&](uint32_t pair) {
      const View<int32_t> next = dynamics.successors(pair);
      return pomdp_->reward[pair] == 0 && next.size() == 1 && next[0] == state;
    });
  });
}

}  // namespace markval::pomdp
