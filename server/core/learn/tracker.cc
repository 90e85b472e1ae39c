#include "server/core/learn/tracker.h"

#include <numeric>

#include "server/core/base/limits.h"
#include "server/core/base/scramble.h"
#include "server/core/model/exchange.h"
#include "server/core/model/policy.h"

namespace markval::learn {

Tracker::Tracker(const Model& pomdp, bool sampled_rewards)
    : pomdp_(pomdp),
      sampled_rewards_(sampled_rewards),
      states_(pomdp.dynamics.states()),
      start_(pomdp::Belief::Of(pomdp.start)) {}

const pomdp::Belief& Tracker::belief(int32_t producer, int32_t lane) const {
  const auto found = beliefs_.find({producer, lane});
  return found == beliefs_.end() ? start_ : found->second;
}

absl::Status Tracker::Check(int32_t producer, const Batch& batch) const {
  RETURN_IF_ERROR(CheckObservations(batch, *pomdp_.spaces, sampled_rewards_));
  std::map<int32_t, pomdp::Belief> moved;  // With no states where the episode has ended.
  for (size_t i = 0; i < batch.size(); ++i) {
    const auto [entry, first] = moved.try_emplace(batch.Lane(i));
    pomdp::Belief& now = entry->second;
    if (now.size() == 0) now = first ? belief(producer, batch.Lane(i)) : start_;
    const auto chance = pomdp::CheckedObserve(pomdp_, batch.action[i], batch.observation[i], now);
    if (!chance.ok()) return AtRow(i, chance.status());
    if (batch.Terminated(i) || batch.Truncated(i)) now = {};
  }
  return absl::OkStatus();
}

Batch Tracker::Follow(int32_t producer, const Batch& run) {
  points_.resize(run.size() * states_);
  next_points_.resize(points_.size());
  rewards_.resize(run.size());
  for (size_t i = 0; i < run.size(); ++i) {
    const auto lane = beliefs_.try_emplace({producer, run.Lane(i)}, start_).first;
    pomdp::Belief& now = lane->second;
    now.Spread({&points_[i * states_], states_});
    rewards_[i] =
        sampled_rewards_ ? run.reward[i] : pomdp::ExpectedReward(pomdp_, now, run.action[i]);
    pomdp::Observe(pomdp_, run.action[i], run.observation[i], now);
    now.Spread({&next_points_[i * states_], states_});
    if (run.Terminated(i) || run.Truncated(i)) beliefs_.erase(lane);
  }
  Batch steps = run;
  steps.state = {{}, points_, states_};
  steps.next_state = {{}, next_points_, states_};
  steps.reward = rewards_;
  return steps;
}

void Tracker::MoveToAnchors(const pomdp::BeliefMap& map, const Batch& run, int64_t first) {
  map.Encode(run.state, rows_);
  std::vector<double> chances;
  for (size_t i = 0; i < run.size(); ++i) {
    const features::Row row = rows_[i];
    chances.assign(row.size, 0);
    for (int32_t k = 0; k < row.size; ++k) {
      if (row.value[k] == 0) continue;
      pomdp::Belief anchor = map.Anchor(row.feature[k]);
      chances[k] = row.value[k] * Observe(pomdp_, run.action[i], run.observation[i], anchor);
    }
    const double total = std::reduce(chances.begin(), chances.end());
    if (total == 0) continue;
    pomdp::Belief anchor =
        map.Anchor(row.feature[Draw(chances, total * Fraction(Scramble(first + i)))]);
    anchor.Spread({&points_[i * states_], states_});
    rewards_[i] = pomdp::ExpectedReward(pomdp_, anchor, run.action[i]);
    pomdp::Observe(pomdp_, run.action[i], run.observation[i], anchor);
    anchor.Spread({&next_points_[i * states_], states_});
  }
}

void Tracker::Close(int32_t producer) {
  beliefs_.erase(beliefs_.lower_bound({producer, 0}), beliefs_.lower_bound({producer + 1, 0}));
}

void Tracker::Exchange(Archive& archive) {
  std::vector<int32_t> keys;
  SparseRows rows;
  for (const auto& [key, belief] : beliefs_) {
    keys.insert(keys.end(), {key.first, key.second});
    Append(rows.column, belief.state);
    Append(rows.value, belief.chance);
    rows.begin.push_back(rows.column.size());
  }
  archive("keys", keys);
  archive("beliefs", rows);
  archive.Require(std::ssize(keys) == 2 * rows.size(), "keys");
  archive.Within(rows.column, states_, "beliefs");
  archive.Require(
      std::ranges::all_of(rows.value, [](double chance) { return chance > 0 && chance < 2; }),
      "beliefs");
  for (int32_t i = 0; archive.loading() && i < rows.size(); ++i) {
    archive.Require(!rows.columns(i).empty() && std::ranges::is_sorted(rows.columns(i)), "beliefs");
    beliefs_[{keys[2 * i], keys[2 * i + 1]}] = {{rows.columns(i).begin(), rows.columns(i).end()},
                                                {rows.values(i).begin(), rows.values(i).end()}};
  }
}

}  // namespace markval::learn
