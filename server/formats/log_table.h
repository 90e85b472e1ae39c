#ifndef MARKVAL_SERVER_FORMATS_LOG_TABLE_H_
#define MARKVAL_SERVER_FORMATS_LOG_TABLE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/formats/censoring.h"
#include "server/formats/held_log.h"
#include "server/formats/log_batches.h"
#include "server/formats/state_columns.h"
#include "server/formats/table.h"

namespace markval {

struct LogOptions {
  ReadOptions reading;
  bool sort = false;                     // As in ImportLogRequest, in session.proto.
  const Labels* observations = nullptr;  // The log has these in place of states.
  bool costs = false;                    // Whether the log may have costs.
  bool may_take_columns = false;         // Whether its states may be columns, which `spaces` lacks.
};

// Whether the header of a log, of which `head` is the start, says that it has costs.
bool HasCosts(std::string_view head, const Renames& named);

// Reads transitions from a table and hands them on in batches. New labels are added to `spaces`.
//
// It holds the first rows, to see how they are arranged. If each episode's are in order, the rest
// are handed on as they come, so memory does not grow with the log, and a later row that is out of
// order fails with kOutOfOrder. Otherwise all are held, and sorted at the end.
class LogTable {
 public:
  LogTable(Spaces& spaces, const LogOptions& options, LogBatches::OnBatch on_batch);

  absl::Status Feed(std::string_view bytes) { return table_.Feed(bytes); }
  absl::Status Feed(const Frame& frame) { return table_.Feed(frame); }
  // Returns the import summary.
  absl::StatusOr<std::vector<std::string>> Finish() &&;

 private:
  absl::Status Start(const TableStart& start);
  absl::Status ReadRow();
  absl::Status ReadState(int column, int32_t& index);
  absl::Status ReadAction(LogRow& row);
  absl::Status ReadEnds(LogRow& row);
  absl::StatusOr<Moment> ReadMoment();
  // For a row with no action, whose reward would otherwise be lost.
  absl::Status CheckNothingIsPaid();

  absl::Status Hold(const LogRow& row, std::string_view id, const Moment& moment);
  // Hands on the held rows if they are in order, and says whether they were.
  absl::StatusOr<bool> TryToStream();
  absl::Status Stream(const LogRow& row, View<double> points, std::string_view id,
                      const Moment& moment);
  absl::Status SortAndHandOn(std::vector<std::string>& notes);
  // Puts new labels that are all integers in numeric order, so that `2` is likely to be index 2.
  void Renumber();

  absl::Status Summarise(std::vector<std::string>& notes) const;

  Spaces& spaces_;
  const LogOptions options_;
  const LogBatches::OnBatch on_batch_;
  const int32_t old_states_, old_actions_;  // How many there were before the log.
  Table table_;

  std::optional<StateColumns> columns_;
  LogShape shape_;
  std::vector<int> order_;  // The positions of the columns of a Moment.
  bool limits_in_info_ = false;
  Array<double> points_;  // Of the row being read.
  std::string id_;

  std::optional<HeldLog> held_;
  size_t rows_to_hold_ = 0;
  std::optional<EpisodeOrder> streaming_;  // Once the first rows have been handed on.
  bool one_stream_ = false;                // Nothing but its ends parts the log into episodes.
  std::optional<LogBatches> batches_;
  std::optional<Censoring> censoring_;  // The way into those.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_LOG_TABLE_H_
