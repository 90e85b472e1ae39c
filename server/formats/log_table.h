#ifndef MARKVAL_SERVER_FORMATS_LOG_TABLE_H_
#define MARKVAL_SERVER_FORMATS_LOG_TABLE_H_

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/learn/batch.h"
#include "server/formats/table.h"

namespace markval {

struct LogOptions {
  ReadOptions reading;
  const Labels* observations = nullptr;  // The log has these in place of states.
  bool costs = false;                    // Whether the log may have costs.
};

// Reads transitions from a table and hands them on in batches, so memory does not grow with the
// log. New labels are added to `spaces`. Each episode id has a lane.
class LogTable {
 public:
  LogTable(Spaces& spaces, const LogOptions& options,
           std::function<absl::Status(const Batch&)> on_batch);

  absl::Status Feed(std::string_view bytes) { return table_.Feed(bytes); }
  // Returns the import summary.
  absl::StatusOr<std::vector<std::string>> Finish() &&;

 private:
  static constexpr size_t kBatchRows = 4096;
  template <typename T>
  using Cells = std::array<T, kBatchRows>;
  struct Columns {
    Cells<int32_t> state, action, next_state, lane;
    Array<double> point, next_point;
    Cells<double> reward, probability;
    Cells<bool> terminated, truncated;
    Cells<int64_t> line;
  };
  // A state, as an index or as a point.
  struct Place {
    int32_t index = 0;
    Array<double> point;
  };
  // All of a transition but its next state.
  struct Step {
    Place state;
    int32_t action = 0;
    int32_t lane = 0;
    double reward = 0;
    double probability = 0;
    bool terminated = false;
    bool truncated = false;
    int64_t line = 0;
  };

  absl::Status ReadRow();
  absl::Status ReadPlace(int column, Place& place);
  absl::Status ReadStep();
  // Where the table has no next states, each step waits for the next row of its episode.
  absl::Status Chain();
  void Add(const Step& step, const Place& next);
  // Puts labels that are all integers in numeric order, so that `2` is likely to be index 2.
  void Renumber();
  absl::Status Flush();
  absl::Status Summarise(std::vector<std::string>& notes) const;

  Spaces& spaces_;
  const LogOptions options_;
  const std::function<absl::Status(const Batch&)> on_batch_;
  Table table_;
  const std::unique_ptr<Columns> rows_ = std::make_unique<Columns>();
  size_t size_ = 0;
  bool new_states_, new_actions_;  // Whether all their labels come from the rows not yet handed on.
  const int32_t old_states_, old_actions_;  // How many there were before the log.

  Step step_;
  Place next_;
  absl::flat_hash_map<int32_t, Step> waiting_;
  int64_t unfinished_ = 0;        // The steps whose next state never came.
  std::vector<uint64_t> tried_;   // For each state, a bit for each action, modulo 64.
  std::vector<int64_t> entered_;  // For each state, the last line that went on to it, or 0.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_LOG_TABLE_H_
