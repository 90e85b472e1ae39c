#ifndef MARKVAL_SERVER_FORMATS_NUMBER_TABLE_H_
#define MARKVAL_SERVER_FORMATS_NUMBER_TABLE_H_

#include <string_view>

#include "server/core/features/spec.h"
#include "server/formats/table.h"

namespace markval {

// Reads features, anchors or state weights: every named column but `state` and `action` holds a
// number. A table with only `state` and `group` is a partition, with a column for each group.
class NumberTable {
 public:
  NumberTable();

  absl::Status Feed(std::string_view bytes) { return table_.Feed(bytes); }
  absl::Status Feed(const Frame& frame) { return table_.Feed(frame); }
  absl::StatusOr<features::FeatureTable> Finish() &&;

 private:
  absl::Status Start(const TableStart& start);
  absl::Status ReadRow();

  Table table_;
  std::vector<int> positions_;  // Of the numbers.
  Spaces spaces_;
  Labels groups_;
  features::FeatureTable numbers_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_NUMBER_TABLE_H_
