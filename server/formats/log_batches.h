#ifndef MARKVAL_SERVER_FORMATS_LOG_BATCHES_H_
#define MARKVAL_SERVER_FORMATS_LOG_BATCHES_H_

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "server/core/learn/batch.h"
#include "server/formats/episode_order.h"

namespace markval {

// Turns a log's rows, each episode's in order, into batches of transitions. Where the log has no
// next states, each row waits for the next of its lane.
class LogBatches {
 public:
  using OnBatch = std::function<absl::Status(const learn::Batch&)>;

  // Which of the optional columns the batches have.
  struct Optional {
    bool reward;
    bool probability;
  };

  LogBatches(const LogShape& shape, const Spaces& spaces, Optional has, OnBatch on_batch);

  // `points` are the row's, as LogShape describes.
  absl::Status Take(const LogRow& row, View<double> points, int32_t lane) {
    if (lane >= std::ssize(lanes_)) lanes_.resize(lane + 1);
    const View<double> point = points.first(points.size() / 2);
    return shape_.has_next_states ? Add(row, point, points.last(point.size()), lane)
                                  : Wait(row, point, lane);
  }
  // The lane's episode will not go on, so its last transition is marked as truncated if it is not
  // an end already. No other lane's row may have been taken since this lane's last.
  void Cut(int32_t lane);
  // Hands on the transitions so far. The next call must not be Cut.
  absl::Status Flush();

  // The rows whose next state never came.
  int64_t left_out() const;
  // For each state, a bit for each action that was tried there, modulo 64.
  const std::vector<uint64_t>& tried() const { return tried_; }
  // For each state that was not yet left, the last line that went on to it; otherwise 0.
  const std::vector<int64_t>& entered() const { return entered_; }

 private:
  static constexpr size_t kRows = 4096;
  template <typename T>
  using Cells = std::array<T, kRows>;
  struct Columns {
    Cells<int32_t> state, action, next_state, lane;
    Array<double> point, next_point;
    Cells<double> reward, probability;
    Cells<bool> terminated, truncated;
    Cells<int64_t> line;
  };
  struct Lane {
    std::optional<LogRow> waiting;
    Array<double> point;  // Of that row.
    bool open = false;    // Its last transition was not an end.
  };

  // Completes the row that was waiting in the lane, and has this one wait.
  absl::Status Wait(const LogRow& row, View<double> point, int32_t lane);
  absl::Status Add(const LogRow& row, View<double> point, View<double> next_point, int32_t lane);

  const LogShape& shape_;
  const Spaces& spaces_;
  const Optional has_;
  const OnBatch on_batch_;
  const std::unique_ptr<Columns> rows_ = std::make_unique<Columns>();
  size_t size_ = 0;
  std::vector<Lane> lanes_;
  int64_t dropped_ = 0;
  std::vector<uint64_t> tried_;
  std::vector<int64_t> entered_;
};

[[gnu::always_inline]] inline absl::Status LogBatches::Add(const LogRow& row, View<double> point,
                                                           View<double> next_point, int32_t lane) {
  if (size_ == kRows) RETURN_IF_ERROR(Flush());
  Columns& rows = *rows_;
  const size_t i = size_++;
  rows.state[i] = row.state;
  rows.next_state[i] = row.next_state;
  if (!point.empty()) {
    Append(rows.point, point);
    Append(rows.next_point, next_point);
  }
  rows.action[i] = row.action;
  rows.lane[i] = lane;
  rows.reward[i] = row.reward;
  rows.probability[i] = row.probability;
  rows.terminated[i] = row.terminated;
  rows.truncated[i] = row.truncated;
  rows.line[i] = row.line;
  lanes_[lane].open = !row.ends();
  return absl::OkStatus();
}

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_LOG_BATCHES_H_
