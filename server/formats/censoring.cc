#include "server/formats/censoring.h"

#include <algorithm>
#include <utility>

namespace markval {
namespace {

// Fewer cuts than this, beyond the terminations, could be the chance ends of the longest episodes.
constexpr int64_t kLeastExcess = 5;

bool Terminates(const LogRow& row) { return row.has_action() && row.terminated; }

}  // namespace

Censoring::Time Censoring::When::On(int clock) const {
  if (clock == kTimeReadings) return {static_cast<double>(step)};
  return moment.Fits(clock) ? moment.Under(clock) : Time{-HUGE_VAL};
}

void Censoring::GoOnFrom(const When& when) {
  for (int i = 0; Clock & clock : clocks_) {
    const Time time = when.On(i++);
    if (time <= clock.last_to_go_on) continue;
    clock.last_to_go_on = time;
    while (!clock.excess_at.empty() && clock.excess_at.begin()->first <= time)
      clock.excess -= clock.excess_at.extract(clock.excess_at.begin()).mapped();
  }
}

void Censoring::CountLast(const When& when, int excess) {
  for (int i = 0; Clock & clock : clocks_) {
    const Time time = when.On(i++);
    if (time <= clock.last_to_go_on) continue;
    clock.excess_at[time] += excess;
    clock.excess += excess;
  }
}

std::optional<int64_t> Censoring::ExcessAt(const When& when) const {
  std::optional<int64_t> greatest;
  for (int i = 0; const Clock& clock : clocks_) {
    if (when.On(i++) > clock.last_to_go_on)
      greatest = std::max(greatest.value_or(clock.excess), clock.excess);
  }
  return greatest;
}

absl::Status Censoring::Watch(const LogRow& row, View<double> points, const Moment& moment,
                              EpisodeOrder::Place place) {
  if (place.lane >= std::ssize(open_)) open_.resize(place.lane + 1);
  std::optional<When>& open = open_[place.lane];
  const std::optional<When> before = std::exchange(open, std::nullopt);
  const bool follows = before && !place.cut_before && !(before->truncated && row.has_action());
  if (follows) GoOnFrom(*before);
  if (before && !follows) CountLast(*before, 1);
  const When when{moment, follows ? before->step + 1 : 0, row.truncated};
  if (row.has_action() && (row.terminated || place.cut_after)) {
    CountLast(when, row.terminated ? -1 : 1);
  } else if (row.has_action()) {
    open = when;
  }
  if (waiting_.empty() && !(Terminates(row) && ExcessAt(when))) return HandOn(row, points, place);
  waiting_.push_back({row, when, place});
  waiting_points_.insert(waiting_points_.end(), points.begin(), points.end());
  return Release(most_waiting_);
}

absl::Status Censoring::Release(size_t most) {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    auto& [row, when, place] = waiting_.front();
    const std::optional<int64_t> excess = Terminates(row) ? ExcessAt(when) : std::nullopt;
    if (excess && waiting_.size() <= most) break;
    if (excess >= kLeastExcess) {
      row.terminated = false;
      place.cut_after = true;
      ++left_out_;
    }
    const auto end = waiting_points_.begin() + static_cast<ptrdiff_t>(shape_.point_numbers);
    points_.assign(waiting_points_.begin(), end);
    waiting_points_.erase(waiting_points_.begin(), end);
    RETURN_IF_ERROR(HandOn(row, points_, place));
  }
  return absl::OkStatus();
}

absl::Status Censoring::Finish() {
  for (const std::optional<When>& last : open_) {
    if (last) CountLast(*last, 1);
  }
  return Release(0);
}

}  // namespace markval
