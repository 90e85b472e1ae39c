#ifndef MARKVAL_SERVER_FORMATS_POLICY_TABLE_H_
#define MARKVAL_SERVER_FORMATS_POLICY_TABLE_H_

#include <string_view>

#include "server/core/model/policy.h"
#include "server/formats/table.h"

namespace markval {

// Reads a policy from a table with one row for each state and action that it may take. A row with
// no action, as is written for a terminal state, is passed over.
class PolicyTable {
 public:
  explicit PolicyTable(const ReadOptions& options = {});

  absl::Status Feed(std::string_view bytes) { return table_.Feed(bytes); }
  absl::Status Feed(const Frame& frame) { return table_.Feed(frame); }
  absl::StatusOr<Policy> Finish() &&;

 private:
  absl::Status ReadRow();
  absl::Status NumberStages();

  Table table_;
  Spaces spaces_;
  Array<Policy::Entry> entries_;
  Array<int64_t> lines_;
  Labels stages_;
  std::vector<int32_t> stage_of_;  // The first of each state.
  Array<int32_t> stage_;           // For each entry.
  bool staged_ = false;            // Some state has rows for several.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_POLICY_TABLE_H_
