#ifndef MARKVAL_SERVER_CORE_LEARN_TRACKER_H_
#define MARKVAL_SERVER_CORE_LEARN_TRACKER_H_

#include <map>

#include "server/core/base/archive.h"
#include "server/core/learn/batch.h"
#include "server/core/pomdp/belief_maps.h"

namespace markval::learn {

// Keeps the belief of each lane of each producer, and turns observations into transitions between
// beliefs. A lane is at the start belief until it is heard from, and again when its episode ends.
class Tracker {
 public:
  // Unless `sampled_rewards`, each step pays what the model expects, which is much less noisy.
  Tracker(const Model& pomdp, bool sampled_rewards);

  const pomdp::Belief& belief(int32_t producer, int32_t lane) const;
  // Checks a batch of observations, and changes nothing.
  absl::Status Check(int32_t producer, const Batch& batch) const;
  // Moves on by a checked run. The result lasts until the next call.
  Batch Follow(int32_t producer, const Batch& run);
  // Moves the start of each step of that result to an anchor of its belief, drawn by its share
  // given the observation. That makes it a true sample of a step from the anchor itself, though no
  // lane may ever be there. `first` counts the steps before, and seeds the draws.
  void MoveToAnchors(const pomdp::BeliefMap& map, const Batch& run, int64_t first);
  void Close(int32_t producer);
  void Exchange(Archive& archive);

 private:
  using Beliefs = std::map<std::pair<int32_t, int32_t>, pomdp::Belief>;

  const Model& pomdp_;
  const bool sampled_rewards_;
  const size_t states_;
  const pomdp::Belief start_;
  Beliefs beliefs_;
  Array<double> points_, next_points_, rewards_;
  features::Encoded rows_;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_TRACKER_H_
