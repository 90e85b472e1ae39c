#ifndef MARKVAL_SERVER_FORMATS_TABLE_H_
#define MARKVAL_SERVER_FORMATS_TABLE_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/error.h"
#include "server/core/model/labels.h"
#include "server/formats/decoder.h"
#include "server/formats/rows.h"

namespace markval {

// A column that a kind of table may have.
struct Column {
  bool GoesBy(const std::string& folded) const;

  // The header names it goes by, its own first. Case, spaces, `_` and `-` do not matter.
  std::vector<std::string_view> names;
  bool required = true;
  // It may instead be a point, in columns such as `state_0`, `state1` or `state[2]`.
  bool point = false;
};

// The headers that a user has given to columns, by any name of each. A point has a list with
// commas.
using Renames = std::map<std::string, std::string>;

struct ReadOptions {
  // These mean what they do in ModelSpec, in model.proto.
  Renames columns;
  bool normalize = false;
  Pool* pool = nullptr;  // Helps with a large table.
};

// The one reader of delimited text, fed bytes in any pieces. It finds the delimiter and the columns
// from the header, then calls `on_row` for each row, which reads the cells by their position in
// `columns`. Errors name the line.
class Table {
 public:
  Table(std::vector<Column> columns, std::function<absl::Status()> on_row,
        const ReadOptions& options = {});
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  absl::Status Feed(std::string_view bytes) { return decoder_.Feed(bytes); }
  absl::Status Finish();

  bool Has(int column) const { return position_[column] >= 0; }
  // Whether the column was found under this one of its names.
  bool Called(int column, std::string_view name) const;
  // The positions of the named columns that matched none.
  const std::vector<int>& others() const { return others_; }
  // Their names, as a phrase; empty if there are none.
  std::string ignored() const;
  // Whether one of their names has this word in it.
  bool Ignores(std::string_view word) const;

  // Of the row being handled. Those defined here settle the usual cell without a call.
  int64_t line() const { return rows_->line(); }
  std::string_view Text(int column) const { return cell(column).text(); }
  absl::StatusOr<double> Number(int column) const { return NumberAt(position_[column]); }
  absl::StatusOr<double> NumberAt(int position) const {
    if (Settled(cells_[position])) return cells_[position].number;
    return ReadNumber(position);
  }
  // A number, which may also be written as `1/3` or `25%`.
  absl::StatusOr<double> Chance(int column) const {
    if (Settled(cell(column))) return cell(column).number;
    return ReadChance(column);
  }
  // Appends the `dimension` numbers of a point, which has a column for each or one cell for all.
  absl::Status Point(int column, size_t dimension, Array<double>& numbers) const;
  // False if the table lacks the column.
  absl::StatusOr<bool> Flag(int column) const {
    if (!Has(column) || cell(column).index == 0 || Text(column) == "False") return false;
    return ReadFlag(column);
  }
  // The index of the cell's label, which is added to `labels` if new. `3.0` is the label `3`.
  absl::StatusOr<int32_t> Label(int column, Labels& labels) const {
    if (const int32_t known = labels.FindSmall(cell(column).index); known >= 0) return known;
    return ReadLabel(column, labels);
  }
  // The same, where a new label is an error.
  absl::StatusOr<int32_t> KnownLabel(int column, const Labels& labels) const;

 private:
  absl::Status TakeText(std::string_view text);
  absl::Status FindHeader();
  // The column that a header stands for, or -1.
  int ColumnOf(std::string_view header) const;
  absl::Status HandleRow(View<Field> cells);
  absl::Status HandleHeader();
  absl::Status PlaceRenamed();
  // Gives a column that has no header of its own those of `others_` that are its name and a number.
  void GatherPoint(size_t column);

  const Field& cell(int column) const { return cells_[position_[column]]; }
  // Whether the cell is a plain number that tells nothing new about the file's decimal mark.
  bool Settled(const Field& cell) const {
    return !std::isnan(cell.number) &&
           (sure_of_point_ || cell.index >= 0 || std::ranges::count(cell.text(), '.') == 0);
  }
  absl::StatusOr<double> ReadNumber(int position) const;
  absl::StatusOr<double> ReadChance(int column) const;
  absl::StatusOr<bool> ReadFlag(int column) const;
  absl::StatusOr<int32_t> ReadLabel(int column, Labels& labels) const;
  absl::Status CellError(int position, std::string_view rule) const;
  // A number as people write it, perhaps with a decimal comma.
  std::optional<double> Read(std::string_view text) const;

  const std::vector<Column> columns_;
  const std::function<absl::Status()> on_row_;
  const Renames renames_;
  Pool* const pool_;
  Decoder decoder_{[this](std::string_view text) { return TakeText(text); }};
  std::string head_;  // The first text, held until the header can be found.
  char delimiter_ = 0;
  std::optional<Rows> rows_;

  std::vector<std::string> header_;
  std::vector<int> position_;            // Of each of `columns_` in the header, or -1.
  std::vector<std::string> called_;      // The name that each was found under, folded.
  std::vector<std::vector<int>> parts_;  // Of each that is a point in several columns.
  std::vector<int> others_;
  View<Field> cells_;
  int64_t count_ = 0;

  // The first line with a decimal point, with a decimal comma, and with a comma that may part
  // thousands.
  mutable int64_t point_line_ = 0;
  mutable int64_t comma_line_ = 0;
  mutable int64_t doubtful_line_ = 0;
  mutable bool sure_of_point_ = false;  // Whether some point cannot be one that parts thousands.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_TABLE_H_
