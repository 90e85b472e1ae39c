#ifndef MARKVAL_SERVER_CORE_LEARN_ANCHOR_TABLE_H_
#define MARKVAL_SERVER_CORE_LEARN_ANCHOR_TABLE_H_

#include <vector>

#include "server/core/approximate/anchor_values.h"
#include "server/core/learn/learner.h"

namespace markval::learn {

// Action values that are interpolated between anchors.
struct AnchorTable final : Estimate {
  // An anchor with fewer visits than this has seen too little data.
  static constexpr double kFewVisits = 10;

  explicit AnchorTable(std::shared_ptr<const Setup> given) : setup(std::move(given)) {}

  absl::Status Grow(int32_t features, int32_t new_actions);

  void Assess(const States& states, bool exploring, std::span<Knowledge> known,
              std::span<double> q) const override;
  absl::StatusOr<Weights> weights() const override;

  std::shared_ptr<const Setup> setup;
  int32_t actions = 0;
  Array<approximate::Anchor> anchors;  // For each feature and action.
};

// Refuses features that are not a soft partition of the states.
absl::Status CheckMemberships(const Setup& setup);

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_ANCHOR_TABLE_H_
