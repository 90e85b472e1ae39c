#ifndef MARKVAL_SERVER_FORMATS_TABLE_H_
#define MARKVAL_SERVER_FORMATS_TABLE_H_

#include <csv.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/error.h"
#include "server/core/model/labels.h"

namespace markval {

// A column that a kind of table may have.
struct Column {
  // The header names it goes by, its own first. Case, spaces, `_` and `-` do not matter.
  std::vector<std::string_view> names;
  bool required = true;
  // It may instead be a point, in columns such as `state_0`, `state1` or `state[2]`.
  bool point = false;
};

// The one reader of delimited text, fed bytes in any pieces. It finds the delimiter and the columns
// from the header, then calls `on_row` for each row, which reads the cells by their position in
// `columns`. Errors name the line.
class Table {
 public:
  Table(std::vector<Column> columns, std::function<absl::Status()> on_row);
  ~Table();
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  absl::Status Feed(std::string_view bytes);
  absl::Status Finish();

  bool Has(int column) const { return position_[column] >= 0; }
  // The positions of the named columns that matched none.
  const std::vector<int>& others() const { return others_; }
  // Their names, as a phrase; empty if there are none.
  std::string ignored() const;

  // Of the row being handled.
  int64_t line() const { return row_line_; }
  std::string_view Text(int column) const;
  absl::StatusOr<double> Number(int column) const { return NumberAt(position_[column]); }
  absl::StatusOr<double> NumberAt(int position) const;
  // Appends the `dimension` numbers of a point, which has a column for each or one cell for all.
  absl::Status Point(int column, size_t dimension, Array<double>& numbers) const;
  // False if the table lacks the column.
  absl::StatusOr<bool> Flag(int column) const;
  // The index of the cell's label, which is added to `labels` if new. `3.0` is the label `3`.
  absl::StatusOr<int32_t> Label(int column, Labels& labels) const;
  // The same, where a new label is an error.
  absl::StatusOr<int32_t> KnownLabel(int column, const Labels& labels) const;

 private:
  absl::Status Parse(std::string_view bytes);
  absl::Status ParseHead();
  static void OnCell(void* text, size_t size, void* table);
  static void OnRowEnd(int terminator, void* table);
  absl::Status HandleRow();
  absl::Status HandleHeader();
  std::string_view Cell(size_t position) const;
  absl::Status CellError(int position, std::string_view rule) const;
  // Gives a column that has no header of its own those of `others_` that are its name and a number.
  void GatherPoint(size_t column);

  const std::vector<Column> columns_;
  const std::function<absl::Status()> on_row_;
  csv_parser parser_{};
  absl::Status status_;

  std::string head_;  // The first bytes, held until the delimiter can be chosen.
  char delimiter_ = 0;
  std::vector<std::string> header_;
  std::vector<int> position_;            // Of each of `columns_` in the header, or -1.
  std::vector<std::vector<int>> parts_;  // Of each that is a point in several columns.
  std::vector<int> others_;

  std::string cells_;  // The cells of the current row, joined.
  std::vector<size_t> cell_ends_;
  int64_t line_ = 1;
  int64_t row_line_ = 1;
  int64_t rows_ = 0;
  bool after_return_ = false;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_TABLE_H_
