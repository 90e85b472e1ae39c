#include "server/formats/log_batches.h"

#include <algorithm>
#include <utility>

namespace markval {

LogBatches::LogBatches(const LogShape& shape, const Spaces& spaces, Optional has, OnBatch on_batch)
    : shape_(shape), spaces_(spaces), has_(has), on_batch_(std::move(on_batch)), lanes_(1) {}

absl::Status LogBatches::Wait(const LogRow& row, View<double> point, int32_t lane) {
  Lane& own = lanes_[lane];
  // After a truncated row, only one with no action says where it led.
  if (own.waiting && own.waiting->truncated && row.has_action()) Cut(lane);
  if (own.waiting) {
    LogRow step = *std::exchange(own.waiting, std::nullopt);
    step.next_state = row.state;
    step.terminated = !row.has_action() && row.terminated;
    step.truncated = !row.has_action() && !step.terminated;
    RETURN_IF_ERROR(Add(step, own.point, point, lane));
  }
  if (!row.has_action()) return absl::OkStatus();
  if (row.terminated) {
    LogRow step = row;
    step.next_state = row.state;
    return Add(step, point, point, lane);
  }
  own.waiting = row;
  own.point.assign(point.begin(), point.end());
  return absl::OkStatus();
}

void LogBatches::Cut(int32_t lane) {
  Lane& own = lanes_[lane];
  dropped_ += std::exchange(own.waiting, std::nullopt) ? 1 : 0;
  if (std::exchange(own.open, false)) rows_->truncated[size_ - 1] = true;
}

int64_t LogBatches::left_out() const {
  return dropped_ +
         std::ranges::count_if(lanes_, [](const Lane& lane) { return lane.waiting.has_value(); });
}

absl::Status LogBatches::Flush() {
  Columns& rows = *rows_;
  const size_t size = std::exchange(size_, 0);
  const size_t dimension = spaces_.box.dimension();
  const size_t indices = dimension == 0 ? size : 0;
  tried_.resize(spaces_.states.size());
  entered_.resize(tried_.size());
  for (size_t i = 0; i < indices; ++i) {
    tried_[rows.state[i]] |= uint64_t{1} << rows.action[i] % 64;
    if (!rows.terminated[i] && tried_[rows.next_state[i]] == 0)
      entered_[rows.next_state[i]] = rows.line[i];
  }
  absl::Status status = on_batch_({
      .state = {{rows.state.data(), indices}, rows.point, dimension},
      .action = {rows.action.data(), size},
      .reward = {rows.reward.data(), has_.reward ? size : 0},
      .next_state = {{rows.next_state.data(), indices}, rows.next_point, dimension},
      .terminated = {rows.terminated.data(), size},
      .truncated = {rows.truncated.data(), size},
      .lane = {rows.lane.data(), lanes_.size() > 1 ? size : 0},
      .probability = {rows.probability.data(), has_.probability ? size : 0},
      .observation = {rows.next_state.data(), shape_.has_states ? 0 : size},
  });
  rows.point.clear();
  rows.next_point.clear();
  if (const auto row = RowOf(status))
    return Prefixed(fmt::format("line {}", rows.line[*row]), status);
  return status;
}

}  // namespace markval
