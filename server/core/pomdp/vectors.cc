#include "server/core/pomdp/vectors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "server/core/base/compiler.h"
#include "server/core/base/limits.h"

namespace markval::pomdp {
namespace {

constexpr size_t kBlock = 16;
using Four [[gnu::vector_size(32)]] = double;

MARKVAL_CLONED VectorTable::Best Scan(const double* blocks, size_t states, size_t first, size_t end,
                                      const Belief& belief) {
  const size_t size = belief.size();
  const int32_t* const state = belief.state.data();
  const double* const chance = belief.chance.data();
  VectorTable::Best best{-1, -HUGE_VAL};
  for (size_t at = first / kBlock * kBlock; at < end; at += kBlock) {
    const double* const block = blocks + at * states;
    std::array<Four, kBlock / 4> sums{};
    for (size_t k = 0; k < size; ++k) {
      for (size_t j = 0; j < sums.size(); ++j) {
        Four entries;
        std::memcpy(&entries, block + state[k] * kBlock + 4 * j, sizeof entries);
        sums[j] += chance[k] * entries;
      }
    }
    const auto better = (sums[0] > best.value) | (sums[1] > best.value) | (sums[2] > best.value) |
                        (sums[3] > best.value);
    if ((better[0] | better[1] | better[2] | better[3]) == 0) continue;
    std::array<double, kBlock> values;
    std::memcpy(values.data(), sums.data(), sizeof values);
    for (size_t i = std::max(at, first); i < std::min(at + kBlock, end); ++i) {
      if (values[i - at] > best.value) best = {static_cast<int32_t>(i), values[i - at]};
    }
  }
  return best;
}

}  // namespace

void VectorTable::Add(View<double> vector) {
  if (blocks_.size() <= size_ * states_) blocks_.resize(blocks_.size() + kBlock * states_, 0);
  double* const entries = &blocks_[size_ / kBlock * kBlock * states_ + size_ % kBlock];
  for (size_t state = 0; state < states_; ++state) entries[state * kBlock] = vector[state];
  ++size_;
}

VectorTable::Best VectorTable::Greatest(const Belief& belief, size_t first) const {
  return Scan(blocks_.data(), states_, first, size_, belief);
}

VectorRule::VectorRule(Vectors vectors) : vectors_(std::move(vectors)) {
  of_beliefs = true;
  const size_t states = vectors_.states;
  for (size_t i = 0; i < vectors_.action.size(); ++i) {
    if (i == 0 || (!vectors_.stage.empty() && vectors_.stage[i] != vectors_.stage[i - 1])) {
      tables_.emplace_back(states);
      first_.push_back(i);
    }
    tables_.back().Add({&vectors_.values[i * states], states});
  }
}

int32_t VectorRule::Choose(const Belief& belief, int32_t stage) const {
  const size_t table = std::min<size_t>(stage, tables_.size() - 1);
  return vectors_.action[first_[table] + tables_[table].Greatest(belief).index];
}

void VectorRule::Act(const States& points, int32_t* actions) const {
  for (size_t i = 0; i < points.size(); ++i)
    actions[i] = Choose(Belief::Of(points.Part(i, 1).numbers), 0);
}

Spaces BeliefSpaces(size_t states, Labels actions) {
  return {Labels(),
          std::move(actions),
          {std::vector<double>(states, 0), std::vector<double>(states, 1)}};
}

absl::StatusOr<Policy> MakeVectorPolicy(Vectors vectors, Labels actions) {
  const size_t count = vectors.action.size();
  if (count == 0 || vectors.states < 1 || vectors.values.size() != count * vectors.states ||
      (!vectors.stage.empty() && vectors.stage.size() != count)) {
    return Error(
        kBadPolicy,
        "the vectors have {} values, {} actions and {} stages for {} states; they must match",
        vectors.values.size(), count, vectors.stage.size(), vectors.states);
  }
  for (const double value : vectors.values) {
    if (!(std::abs(value) <= kMaxReward * kMaxFactor))
      return Error(kBadPolicy, "a vector has {}; each value must be finite", value);
  }
  const int32_t known = actions.size() > 0 ? actions.size() : kMaxActions;
  for (size_t i = 0; i < count; ++i) {
    if (vectors.action[i] < 0 || vectors.action[i] >= known) {
      return Error(kBadPolicy, "vector {} has action {}; it must be from 0 to {}", i,
                   vectors.action[i], known - 1);
    }
    if (vectors.stage.empty()) continue;
    const int64_t step =
        i == 0 ? vectors.stage[0] : int64_t{vectors.stage[i]} - vectors.stage[i - 1];
    if (step != 0 && (step != 1 || i == 0))
      return Error(kBadPolicy, "vector {} has stage {}; stages must count up from 0", i,
                   vectors.stage[i]);
  }
  if (actions.size() == 0) actions = Labels(std::ranges::max(vectors.action) + 1);
  Policy policy{.spaces =
                    std::make_shared<Spaces>(BeliefSpaces(vectors.states, std::move(actions)))};
  policy.rule = std::make_shared<VectorRule>(std::move(vectors));
  return policy;
}

}  // namespace markval::pomdp
