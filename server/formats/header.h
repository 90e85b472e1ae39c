#ifndef MARKVAL_SERVER_FORMATS_HEADER_H_
#define MARKVAL_SERVER_FORMATS_HEADER_H_

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/error.h"

namespace markval {

// A column that a kind of table may have.
struct Column {
  enum class Holds : uint8_t { kOther, kNumbers, kPoints, kColumns };

  bool GoesBy(const std::string& folded) const;

  // The header names it goes by, its own first. Case, spaces, `_` and `-` do not matter.
  std::vector<std::string_view> names;
  bool required = true;
  // A point may be in several columns, such as `state_0`, `state1`, `state[2]` or `state:3`. So
  // may kColumns, which need not be numbers.
  Holds holds = Holds::kOther;
};

// The headers that a user has given to columns, by any name of each. A point has a list with
// commas, and a column that the table is said not to have has an empty header.
using Renames = std::map<std::string, std::string>;

// The index in `columns` of the one that a header stands for, or -1.
int ColumnOf(std::string_view header, const std::vector<Column>& columns, const Renames& renames);

// Which of a table's columns is which. A `column` is an index in the list of those that it may
// have, and a `position` is a place in its rows.
class Header {
 public:
  // The positions that are `reserved` stand for no column, and are not among the others.
  static absl::StatusOr<Header> Match(std::vector<std::string> names, std::vector<Column> columns,
                                      const Renames& renames, std::set<int> reserved = {});

  const std::vector<Column>& columns() const { return columns_; }
  const std::string& name(int position) const { return names_[position]; }
  bool Has(int column) const { return position_[column] >= 0; }
  int position(int column) const { return position_[column]; }
  // The positions of a column that is a point in several; otherwise none.
  const std::vector<int>& parts(int column) const { return parts_[column]; }
  // Whether the user has named the column, or said that there is none.
  bool Chosen(int column) const { return chosen_[column]; }
  // The one of its names that the column was found under, folded.
  const std::string& Called(int column) const { return called_[column]; }

  // The positions of the named columns that matched none.
  const std::vector<int>& others() const { return others_; }
  // Their names, as a phrase; empty if there are none.
  std::string ignored() const { return Phrase(others_); }
  std::string Phrase(const std::vector<int>& positions) const;

  // Takes a position for a column.
  void Assign(int column, int position);
  // Undoes that.
  void Ignore(int column);
  // The error for a table that lacks a column, which may be at one of some other positions. If
  // the table `may_lack` it, the error says how to tell us so.
  absl::Status Missing(int column, const std::vector<int>& candidates, bool may_lack) const;

 private:
  absl::Status PlaceRenamed(const Renames& renames, std::set<int>& taken);
  absl::Status PlaceByName(int position, const Renames& renames);
  // Gives a column that has no header of its own those of `others_` that are its name and a number.
  absl::Status PlaceNumbered(int column);

  std::vector<std::string> names_;
  std::vector<Column> columns_;
  std::vector<int> position_;  // For each column, as are the next three; -1 if it has none.
  std::vector<std::vector<int>> parts_;
  std::vector<bool> chosen_;
  std::vector<std::string> called_;
  std::vector<int> others_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_HEADER_H_
