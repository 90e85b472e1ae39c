#ifndef MARKVAL_SERVER_FORMATS_HELD_LOG_H_
#define MARKVAL_SERVER_FORMATS_HELD_LOG_H_

#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/array.h"
#include "server/core/model/labels.h"
#include "server/formats/episode_order.h"

namespace markval {

// Adds a count of the places where rows are missing to an import summary.
void NoteGaps(int64_t gaps, const LogShape& shape, std::vector<std::string>& notes);

// Rows of a log, kept in memory until their order is known.
class HeldLog {
 public:
  explicit HeldLog(const LogShape& shape) : shape_(shape) {}

  absl::Status Add(const LogRow& row, View<double> points, std::string_view id,
                   const Moment& moment);

  size_t size() const { return rows_.size(); }
  std::span<LogRow> rows() { return rows_; }
  View<double> points(size_t i) const {
    return View<double>(points_).subspan(i * shape_.point_numbers, shape_.point_numbers);
  }
  std::string id(size_t i) const { return shape_.has_ids ? ids_[episode_[i]] : ""; }
  Moment moment(size_t i) const { return shape_.order.empty() ? Moment() : moments_[i]; }
  // Whether most rows so far are the only one of an episode that goes on. The rest of those
  // episodes is then still to come, as in a panel sorted by date.
  bool MostlyBeginnings() const { return 2 * (ids_.size() - ended_) > std::ssize(rows_); }

  // The rows in the order of their episodes' ids, and within each in the order of time. The first
  // of each episode is marked as `starts`. Adds to `notes` how the order was found, and fails where
  // the log leaves it in doubt.
  absl::StatusOr<Array<uint32_t>> Sort(std::vector<std::string>& notes);

  // The rows in the order of their ids, and else as they came.
  Array<uint32_t> Grouped() const;
  // There is one only where rows give each other their next states, and most of many are one period
  // apart, or a month or more. Other times, such as those of visits, are not expected to be even.
  Stride StrideOf(View<uint32_t> order) const;

 private:
  // Sorts each id's rows by time, under a reading. Sets `tie` to two rows that it cannot order.
  Array<uint32_t> ByTime(Array<uint32_t> order, int reading, std::vector<uint32_t>& tie) const;
  // Whether some rows are episodes one after another, each with its clock starting again.
  bool AreRestarts(View<uint32_t> rows, int reading) const;
  // Whether time only ever goes back by starting a new cycle, as from December to January.
  bool GoesRound(View<uint32_t> order) const;
  // How often, within an id, a row is not at its predecessor's next state or comes after its end.
  int64_t Flaws(View<uint32_t> order) const;
  bool SameId(uint32_t a, uint32_t b) const {
    return !shape_.has_ids || episode_[a] == episode_[b];
  }
  absl::StatusOr<Array<uint32_t>> Choose(Array<uint32_t> grouped,
                                         std::vector<std::string>& notes) const;

  const LogShape& shape_;
  Array<LogRow> rows_;
  Array<double> points_;
  Array<Moment> moments_;
  Array<int32_t> episode_;
  Labels ids_;
  int64_t ended_ = 0;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_HELD_LOG_H_
