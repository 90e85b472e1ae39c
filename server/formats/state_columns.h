#ifndef MARKVAL_SERVER_FORMATS_STATE_COLUMNS_H_
#define MARKVAL_SERVER_FORMATS_STATE_COLUMNS_H_

#include <array>
#include <string>
#include <vector>

#include "server/formats/table.h"

namespace markval {

// Reads states that are several columns of a log: numbers, flags or categories, any of which may be
// missing. New categories are added to `spaces`.
class StateColumns {
 public:
  // Whether a log that is the first of its session has such states, and not labels.
  static bool AreIn(const Header& header, const TableStart& start);
  // The user's names for columns, with those that a session's earlier logs gave.
  static Renames WithKnown(Renames renames, const Spaces& spaces);

  // Gives `spaces` the columns, or else matches them to those that it has.
  static absl::StatusOr<StateColumns> Of(const Header& header, const TableStart& start,
                                         Spaces& spaces);

  // The positions that hold numbers.
  std::vector<int> numeric() const;
  // Appends the point of the row's state, or of its next state.
  absl::Status Read(Table& table, bool next, Array<double>& point);
  // Refuses a policy whose actions look like a log's, and are not. Adds those that are new.
  absl::Status Finish(std::vector<std::string>& notes, bool exact_labels);

 private:
  explicit StateColumns(Spaces& spaces) : spaces_(&spaces) {}

  absl::StatusOr<double> ReadCell(Table& table, int position, size_t axis);

  Spaces* spaces_;
  std::array<std::vector<int>, 2> positions_;  // For each axis, of the state and of the next.
  Flags has_text_;                             // For each axis.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_STATE_COLUMNS_H_
