#ifndef MARKVAL_SERVER_CORE_LINEAR_ANCHOR_VALUES_H_
#define MARKVAL_SERVER_CORE_LINEAR_ANCHOR_VALUES_H_

#include <cmath>

#include "server/core/features/features.h"

namespace markval {

// The value of an anchor and action. One that is not known takes no part.
struct Anchor {
  bool known() const { return !std::isnan(value); }
  double weight() const { return known() ? value : 0; }

  double value = NAN;
  double visits = 0;  // The sum of its kernel over the data.
};

// Interpolates between the known anchors of a row, which stand in for the others. NaN if there are
// none.
inline double Interpolate(const Row& row, const Anchor* anchors) {
  double sum = 0;
  double known = 0;
  double all = 0;
  row.ForEach([&](int32_t i, double x) {
    sum += x * anchors[i].weight();
    known += anchors[i].known() ? std::abs(x) : 0;
    all += std::abs(x);
  });
  if (known == all) return sum;
  return known > 0 ? sum * (all / known) : NAN;
}

// Refuses features that lack anchors, on behalf of `user`.
inline absl::Status CheckAnchored(const Features& features, std::string_view user) {
  if (features.traits().not_anchored.empty()) return absl::OkStatus();
  return Error(
      kBadOption,
      "{} needs features that each peak at 1, with absolute sums of at most 1, but {}; {} "
      "would work",
      user, features.traits().not_anchored,
      features.traits().finite ? "tabular, a partition or bins:10" : "grid:21 or simplex:21");
}

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LINEAR_ANCHOR_VALUES_H_
