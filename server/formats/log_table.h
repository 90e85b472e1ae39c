#ifndef MARKVAL_SERVER_FORMATS_LOG_TABLE_H_
#define MARKVAL_SERVER_FORMATS_LOG_TABLE_H_

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/learn/batch.h"
#include "server/formats/table.h"

namespace markval {

// Reads transitions from a table and hands them on in batches, so memory does not grow with the
// log. New labels are added to `spaces`. Each episode id has a lane. With `observations`, the log
// has those in place of states.
class LogTable {
 public:
  LogTable(Spaces& spaces, const Labels* observations,
           std::function<absl::Status(const Batch&)> on_batch);

  absl::Status Feed(std::string_view bytes) { return table_.Feed(bytes); }
  // Returns the import summary.
  absl::StatusOr<std::vector<std::string>> Finish() &&;

 private:
  static constexpr size_t kBatchRows = 4096;
  template <typename T>
  using Cells = std::array<T, kBatchRows>;
  struct Rows {
    Cells<int32_t> state, action, next_state, lane;
    Array<double> point, next_point;
    Cells<double> reward, probability;
    Cells<bool> terminated, truncated;
    Cells<int64_t> line;
  };

  absl::Status ReadRow();
  absl::Status ReadStates();
  // Puts labels that are all integers in numeric order, so that `2` is likely to be index 2.
  void Renumber();
  absl::Status Flush();

  Spaces& spaces_;
  const Labels* const observations_;
  const std::function<absl::Status(const Batch&)> on_batch_;
  Table table_;
  const std::unique_ptr<Rows> rows_ = std::make_unique<Rows>();
  size_t size_ = 0;
  bool new_states_, new_actions_;  // Whether all their labels come from the rows not yet handed on.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_LOG_TABLE_H_
