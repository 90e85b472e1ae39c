#include "server/core/learn/anchor_table.h"

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"

namespace markval::learn {

absl::Status AnchorTable::Grow(int32_t features, int32_t new_actions) {
  const features::Features& map = setup->map();
  RETURN_IF_ERROR(ReserveWeights(1.0 * features * map.Copies(new_actions), 28));
  Widen(anchors, map.Copies(actions), features, map.Copies(new_actions));
  actions = new_actions;
  return absl::OkStatus();
}

void AnchorTable::Assess(const States& states, bool /*exploring*/, std::span<Knowledge> known,
                         std::span<double> q) const {
  AssessActions(setup->map(), states, actions, setup->sign(), known, q,
                [&](const features::Encoded& rows, size_t i, std::span<double> values) {
                  double coverage = 0;
                  for (int32_t action = 0; action < actions; ++action) {
                    const features::Row row = rows.Pair(i, action, actions);
                    values[action] =
                        row.size == 0 ? NAN : approximate::Interpolate(row, anchors.data());
                    coverage += Support(row, [&](int32_t k) { return anchors[k].known(); });
                  }
                  return coverage / actions;
                });
}

absl::StatusOr<Weights> AnchorTable::weights() const {
  Weights all{Array<double>(anchors.size()),
              static_cast<int32_t>(anchors.size() / std::max(setup->map().Copies(actions), 1))};
  for (int32_t i = 0; i < std::ssize(anchors); ++i) {
    all.values[i] = anchors[i].value;
    if (anchors[i].visits < kFewVisits) all.thin.push_back(i);
  }
  return all;
}

absl::Status CheckMemberships(const Setup& setup) {
  RETURN_IF_ERROR(CheckPerState(setup));
  const features::Features::Traits& traits = setup.map().traits();
  if (traits.memberships) return absl::OkStatus();
  return Error(
      kBadOption,
      "method {} needs features that are never negative and sum to 1, and these are not so; "
      "{} would work",
      setup.method, traits.finite ? "tabular or a partition" : "grid:21 or soft:9");
}

}  // namespace markval::learn
