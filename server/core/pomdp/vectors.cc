#include "server/core/pomdp/vectors.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"

namespace markval::pomdp {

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
