#ifndef MARKVAL_SERVER_CORE_APPROXIMATE_ANCHOR_VALUES_H_
#define MARKVAL_SERVER_CORE_APPROXIMATE_ANCHOR_VALUES_H_

#include <cmath>

#include "server/core/features/features.h"

namespace markval::approximate {

// The value of an anchor and action. One that is not known takes no part.
struct Anchor {
  bool known() const { return !std::isnan(value); }
  double weight() const { return known() ? value : 0; }

  double value = NAN;
  double visits = 0;  // The sum of its kernel over the data.
};

// The known anchors of a row stand in for the others, by this factor. NaN if there are none.
inline double StandInScale(const features::Row& row, const Anchor* anchors) {
  double known = 0;
  double all = 0;
  row.ForEach([&](int32_t i, double x) {
    known += anchors[i].known() ? std::abs(x) : 0;
    all += std::abs(x);
  });
  return known == all ? 1 : known > 0 ? all / known : NAN;
}

// Interpolates between the known anchors of a row.
inline double Interpolate(const features::Row& row, const Anchor* anchors) {
  double sum = 0;
  bool whole = true;
  row.ForEach([&](int32_t i, double x) {
    sum += x * anchors[i].weight();
    whole &= anchors[i].known();
  });
  return whole ? sum : sum * StandInScale(row, anchors);
}

// Refuses features that lack anchors, on behalf of `user`.
inline absl::Status CheckAnchored(const features::Features& features, std::string_view user) {
  if (features.traits().not_anchored.empty()) return absl::OkStatus();
  return Error(
      kBadOption,
      "{} needs features that each peak at 1, with absolute sums of at most 1, but {}; {} "
      "would work",
      user, features.traits().not_anchored,
      features.traits().finite ? "tabular, a partition or bins:10" : "grid:21 or simplex:21");
}

}  // namespace markval::approximate

#endif  // MARKVAL_SERVER_CORE_APPROXIMATE_ANCHOR_VALUES_H_
