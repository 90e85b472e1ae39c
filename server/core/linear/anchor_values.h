#ifndef MARKVAL_SERVER_CORE_LINEAR_ANCHOR_VALUES_H_
#define MARKVAL_SERVER_CORE_LINEAR_ANCHOR_VALUES_H_

#include <cmath>

#include "server/core/features/features.h"

namespace markval {

// The value of an anchor and action. One that is not known has a value of 0, and takes no part.
struct Anchor {
  double value = 0;
  double known = 0;  // 0 or 1.
};

// Interpolates between the known anchors of a row, which stand in for the others. NaN if there are
// none. `size` is the row's, as a constant where the caller has it so.
template <typename Size>
[[gnu::always_inline]] inline double Interpolate(const Row& row, Size size, const Anchor* anchors) {
  double sum = 0;
  double known = 0;
  double all = 0;
  for (size_t k = 0; k < size; ++k) {
    const Anchor& anchor = anchors[row.index(k)];
    sum += row.value[k] * anchor.value;
    known += std::abs(row.value[k]) * anchor.known;
    all += std::abs(row.value[k]);
  }
  if (known == all) return sum;
  return known > 0 ? sum * (all / known) : NAN;
}

inline double Interpolate(const Row& row, const Anchor* anchors) {
  return Interpolate(row, static_cast<size_t>(row.size), anchors);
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
