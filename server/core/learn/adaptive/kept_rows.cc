#include "server/core/learn/adaptive/kept_rows.h"

#include <cmath>

namespace markval::learn::adaptive {

void KeptRows::Add(const Steps& steps) {
  const auto keep = [&](const double* point) {
    points.insert(points.end(), point, point + width);
    return static_cast<int32_t>(point_count() - 1);
  };
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps.slot[i] >= std::ssize(last_of_slot)) last_of_slot.resize(steps.slot[i] + 1, kNone);
    int32_t& last = last_of_slot[steps.slot[i]];
    const int32_t previous =
        steps.fresh[i] || last == kNone || rows[last].to == kNone ? kNone : last;
    const int32_t from = previous == kNone ? keep(steps.state.point(i)) : rows[previous].to;
    last = static_cast<int32_t>(rows.size());
    rows.push_back({steps.reward[i], from,
                    steps.Terminated(i) ? kNone : keep(steps.next_state.point(i)), steps.action[i],
                    previous});
  }
}

void KeptRows::Exchange(Archive& archive) {
  archive("points", points);
  archive("rows", rows);
  archive("last_of_slot", last_of_slot);
  if (!archive.loading()) return;
  const auto within = [](int32_t index, int32_t least, size_t end) {
    return index >= least && std::cmp_less(index, end);
  };
  const auto valid = [&](const Row& row) {
    return std::abs(row.reward) <= kMaxReward && within(row.from, 0, point_count()) &&
           within(row.to, kNone, point_count()) &&
           within(row.action, 0, archive.spaces->actions.size()) &&
           within(row.previous, kNone, &row - rows.data());
  };
  archive.Require(
      points.size() % width == 0 && std::ranges::all_of(rows, valid) &&
          std::ranges::all_of(points, [](float x) { return std::abs(x) <= 2 * kMaxFactor; }) &&
          std::ranges::all_of(last_of_slot,
                              [&](int32_t i) { return within(i, kNone, rows.size()); }),
      "rows");
}

}  // namespace markval::learn::adaptive
