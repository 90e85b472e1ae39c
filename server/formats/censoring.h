#ifndef MARKVAL_SERVER_FORMATS_CENSORING_H_
#define MARKVAL_SERVER_FORMATS_CENSORING_H_

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "server/formats/log_batches.h"

namespace markval {

// Hands a log's rows on to its batches, allowing for where the records stop.
//
// With no next states, an episode's last row is a transition only if it terminates. In the period
// in which the records stop, keeping just those rows would overstate the chance of ending, so they
// are left out too. That period is, on any clock, what lies beyond the last time from which an
// episode goes on, if clearly more episodes are cut there than terminate. The clocks are the number
// of a row in its episode, and each reading of its moment.
//
// A terminated row waits, with all that follow it, until some episode has gone on from as late a
// time. If `most_waiting` rows gather first, the rows so far decide.
class Censoring {
 public:
  Censoring(const LogShape& shape, LogBatches& batches, size_t most_waiting)
      : shape_(shape), batches_(batches), most_waiting_(most_waiting) {}

  absl::Status Take(const LogRow& row, View<double> points, const Moment& moment,
                    EpisodeOrder::Place place) {
    return shape_.has_next_states ? HandOn(row, points, place) : Watch(row, points, moment, place);
  }
  absl::Status Finish();

  // How many terminated rows were left out.
  int64_t left_out() const { return left_out_; }

 private:
  using Time = std::array<double, Moment::kColumns>;
  struct When {
    // Earlier than all times, under a reading that does not fit.
    Time On(int clock) const;

    Moment moment;
    int64_t step = 0;
    bool truncated = false;  // Only a row with no action can then follow.
  };
  struct Clock {
    Time last_to_go_on = {-HUGE_VAL};
    // For each later time, the episodes that are cut there less those that terminate; and the sum.
    std::map<Time, int64_t> excess_at;
    int64_t excess = 0;
  };
  struct Waiting {
    LogRow row;
    When when;
    EpisodeOrder::Place place;
  };

  absl::Status HandOn(const LogRow& row, View<double> points, EpisodeOrder::Place place) {
    if (place.cut_before) batches_.Cut(place.lane);
    RETURN_IF_ERROR(batches_.Take(row, points, place.lane));
    if (place.cut_after) batches_.Cut(place.lane);
    return absl::OkStatus();
  }
  absl::Status Watch(const LogRow& row, View<double> points, const Moment& moment,
                     EpisodeOrder::Place place);
  void GoOnFrom(const When& when);
  // Counts an episode's last row: 1 if it is cut, and -1 if it terminates.
  void CountLast(const When& when, int excess);
  // The greatest excess of the clocks on which no episode has gone on from so late, if any.
  std::optional<int64_t> ExcessAt(const When& when) const;
  // Hands on the rows that need not wait, and as many more as leaves `most` waiting.
  absl::Status Release(size_t most);

  const LogShape& shape_;
  LogBatches& batches_;
  const size_t most_waiting_;
  std::array<Clock, kTimeReadings + 1> clocks_;
  std::vector<std::optional<When>> open_;  // For each lane, its last row, if another may follow.
  std::deque<Waiting> waiting_;
  std::deque<double> waiting_points_;
  Array<double> points_;  // Of the row being handed on.
  int64_t left_out_ = 0;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_CENSORING_H_
