#ifndef MARKVAL_SERVER_FORMATS_TABLE_H_
#define MARKVAL_SERVER_FORMATS_TABLE_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/disk_file.h"
#include "server/core/base/error.h"
#include "server/core/model/labels.h"
#include "server/formats/decoder.h"
#include "server/formats/frame.h"
#include "server/formats/header.h"
#include "server/formats/numbers.h"
#include "server/formats/rows.h"

namespace markval {

struct ReadOptions {
  // These mean what they do in ModelSpec, in model.proto.
  Renames columns;
  bool normalize = false;
  bool exact_labels = false;
  bool rates = false;
  // The labels are about to be matched to a model's, which shows whether look-alikes are meant.
  bool for_a_model = false;
  bool only_head = false;       // The reader is given only the start of the file, for its header.
  Pool* pool = nullptr;         // Helps with a large table.
  DiskFile* archive = nullptr;  // If set, an archive is put here and not read.
};

// A table's header and first rows, from which a reader can tell what kind of table it is.
struct TableStart {
  struct Row {
    int64_t line;
    std::vector<std::string> cells;  // One for each name.
  };

  std::vector<std::string> names;
  std::vector<Row> rows;
};

// Whether all the first rows have a flag at this position.
bool HoldsFlags(const TableStart& start, int position);

// The one reader of tables, fed either bytes in any pieces or typed columns. It finds the header
// and calls `on_start`, which must call SetHeader. Then it calls `on_row` for each row, which reads
// the cells by their column or position; see Header. Errors name the line.
class Table {
 public:
  struct Reader {
    std::vector<Column> columns;  // By which the header is told from a title.
    std::function<absl::Status(const TableStart&)> on_start;
    std::function<absl::Status()> on_row;
    bool may_be_matrix = false;
  };

  Table(Reader reader, ReadOptions options);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  absl::Status Feed(std::string_view bytes);
  absl::Status Feed(const Frame& frame);
  absl::Status Finish();

  const ReadOptions& options() const { return options_; }
  const NumberReader& numbers() const { return numbers_; }
  // The header that matches the start to the reader's columns.
  absl::StatusOr<Header> Match(const TableStart& start, std::set<int> reserved = {}) const;
  // `numeric` has the positions of numbers, apart from those of the columns that hold them.
  void SetHeader(Header header, const TableStart& start, std::vector<int> numeric = {});
  const Header& header() const { return header_; }
  bool Has(int column) const { return header_.Has(column); }

  // The rest are of the row being handled. Those defined here settle the usual cell without a call.
  int64_t line() const { return rows_ ? rows_->line() : frame_line_; }
  // It lasts until the next call for the same cell.
  std::string_view Text(int column) { return TextAt(header_.position(column)); }
  std::string_view TextAt(int position) {
    return cells_[position].begin == kTyped ? Spell(position) : cells_[position].text();
  }
  // Whether the cell is empty or, unless labels are exact, has the mark of a missing value.
  bool Blank(int column) const { return BlankAt(header_.position(column)); }
  bool BlankAt(int position) const;
  // The plain number in a cell, or NaN if it may need a closer look.
  double PlainAt(int position) const { return cells_[position].number; }

  absl::StatusOr<double> Number(int column) { return NumberAt(header_.position(column)); }
  absl::StatusOr<double> NumberAt(int position) {
    if (Settled(cells_[position])) return cells_[position].number;
    return ReadNumber(position);
  }
  // A number, which may also be written as `1/3` or `25%`.
  absl::StatusOr<double> Chance(int column) { return ChanceAt(header_.position(column)); }
  absl::StatusOr<double> ChanceAt(int position) {
    if (Settled(cells_[position])) return cells_[position].number;
    return ReadChance(position);
  }
  // Appends the `dimension` numbers of a point, which has a column for each or one cell for all.
  absl::Status Point(int column, size_t dimension, Array<double>& numbers);
  // False if the table lacks the column.
  absl::StatusOr<bool> Flag(int column) {
    if (!Has(column) || cell(column).index == 0 || cell(column).text() == "False") return false;
    return ReadFlag(column);
  }
  // The index of the cell's label, which is added to `labels` if new. `3.0` is the label `3`.
  absl::StatusOr<int32_t> Label(int column, Labels& labels) {
    return LabelAt(header_.position(column), labels);
  }
  absl::StatusOr<int32_t> LabelAt(int position, Labels& labels) {
    if (const int32_t known = labels.FindSmall(cells_[position].index); known >= 0) return known;
    return ReadLabel(position, labels);
  }
  // The same, where a new label is an error.
  absl::StatusOr<int32_t> KnownLabel(int column, const Labels& labels);
  // Says that a cell breaks a `rule`, which follows "it must be".
  absl::Status CellError(int position, std::string_view rule);

 private:
  // In place of the text of a typed number, which is spelt only if it is asked for.
  static constexpr char kTyped[] = "#";

  absl::Status TakeText(std::string_view text);
  absl::Status StartText();
  absl::Status TakeFrame(const Frame& frame);
  absl::Status Start(TableStart start);
  absl::Status HandleRow(View<Field> cells);
  std::string_view Spell(int position);

  const Field& cell(int column) const { return cells_[header_.position(column)]; }
  // Whether the cell is a plain number that tells nothing new about the file's decimal mark.
  bool Settled(const Field& cell) const {
    return !std::isnan(cell.number) && (numbers_.takes_points() || cell.index >= 0 ||
                                        std::ranges::count(cell.text(), '.') == 0);
  }
  absl::StatusOr<double> ReadNumber(int position);
  absl::StatusOr<double> ReadChance(int position);
  absl::StatusOr<bool> ReadFlag(int column);
  absl::StatusOr<int32_t> ReadLabel(int position, Labels& labels);

  const Reader reader_;
  const ReadOptions options_;
  Decoder decoder_{[this](std::string_view text) { return TakeText(text); },
                   [this](const Frame& frame) { return TakeFrame(frame); }};
  bool has_bytes_ = false;
  std::string head_;  // The first text, held until the header can be found.
  size_t head_wanted_;
  std::optional<Rows> rows_;
  bool has_comments_ = false;
  int64_t header_line_ = 1;
  int64_t frame_line_ = 0;   // 0 until a frame comes.
  std::vector<bool> typed_;  // Whether each of its columns holds numbers.

  size_t width_ = 0;  // Of a row; 0 until there is a header.
  Header header_;
  NumberReader numbers_;
  View<Field> cells_;
  std::vector<std::string> spelt_;  // For each position.
  std::string label_;
  int64_t count_ = 0;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_TABLE_H_
