#include "server/formats/table.h"

#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "server/core/limits.h"

namespace markval {
namespace {

constexpr size_t kHeadBytes = 1 << 16;
constexpr size_t kMaxRowBytes = 1 << 24;

// A header name or flag without its case and separators.
std::string Folded(std::string_view text) {
  std::string folded;
  for (const char c : text) {
    if (c != ' ' && c != '_' && c != '-') folded += absl::ascii_tolower(c);
  }
  return folded;
}

bool GoesBy(const Column& column, const std::string& folded) {
  return std::ranges::any_of(column.names, [&](auto own) { return Folded(own) == folded; });
}

std::optional<double> ParseNumber(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) {
    return std::nullopt;
  }
  return value;
}

// `3.0`, which is how a data frame writes 3 in a column that has a gap, without its fraction.
std::string_view WithoutZeroFraction(std::string_view label) {
  if (label == "-0.0") return "0";
  const size_t point = label.find_last_not_of('0');
  if (point == std::string_view::npos || point == 0 || point + 1 == label.size() ||
      label[point] != '.') {
    return label;
  }
  return label.find_first_not_of("0123456789", label[0] == '-' ? 1 : 0) == point
             ? label.substr(0, point)
             : label;
}

// Takes off the apostrophe with which our own exports keep a label from being run as a formula.
std::string_view WithoutGuard(std::string_view label) {
  const size_t first = label.find_first_not_of('\'');
  const bool guarded = first > 0 && first != std::string_view::npos &&
                       std::string_view("=+-@\t\r").find(label[first]) != std::string_view::npos;
  return label.substr(guarded ? 1 : 0);
}

}  // namespace

Table::Table(std::vector<Column> columns, std::function<absl::Status()> on_row)
    : columns_(std::move(columns)),
      on_row_(std::move(on_row)),
      position_(columns_.size(), -1),
      parts_(columns_.size()) {
  csv_init(&parser_, CSV_STRICT_FINI | CSV_STRICT | CSV_REPALL_NL);
  csv_set_blk_size(&parser_, kHeadBytes);
}

Table::~Table() { csv_free(&parser_); }

absl::Status Table::Feed(std::string_view bytes) {
  if (delimiter_ != 0) return Parse(bytes);
  head_ += bytes;
  return head_.size() < kHeadBytes ? absl::OkStatus() : ParseHead();
}

absl::Status Table::Finish() {
  if (delimiter_ == 0) RETURN_IF_ERROR(ParseHead());
  if (csv_fini(&parser_, OnCell, OnRowEnd, this) != 0) {
    return Error(kBadFile, "line {}: a quote is opened and never closed", line_);
  }
  RETURN_IF_ERROR(status_);
  if (rows_ > 0) return absl::OkStatus();
  return Error(kBadFile, "the file {}", header_.empty() ? "is empty" : "has a header but no rows");
}

absl::Status Table::ParseHead() {
  std::string_view head = head_;
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  const std::string_view text = head.substr(std::min(head.size(), head.find_first_not_of("\r\n ")));
  const std::string_view header = text.substr(0, text.find_first_of("\r\n"));
  delimiter_ =
      std::ranges::max({',', ';', '\t'}, {}, [&](char c) { return std::ranges::count(header, c); });
  csv_set_delim(&parser_, delimiter_);
  return Parse(head);
}

absl::Status Table::Parse(std::string_view bytes) {
  const size_t parsed = csv_parse(&parser_, bytes.data(), bytes.size(), OnCell, OnRowEnd, this);
  RETURN_IF_ERROR(status_);
  if (parsed != bytes.size()) {
    return Error(kBadFile,
                 "line {}: a quote is out of place; quote the whole cell and double the "
                 "quotes inside it",
                 line_);
  }
  if (csv_get_buffer_size(&parser_) + cells_.size() + cell_ends_.size() > kMaxRowBytes) {
    return Error(kOverLimit, "line {}: the row is longer than {} bytes; is a quote left open?",
                 line_, kMaxRowBytes);
  }
  return absl::OkStatus();
}

void Table::OnCell(void* text, size_t size, void* table) {
  Table& self = *static_cast<Table*>(table);
  self.cells_.append(static_cast<const char*>(text), size);
  self.cell_ends_.push_back(self.cells_.size());
}

void Table::OnRowEnd(int terminator, void* table) {
  Table& self = *static_cast<Table*>(table);
  if (self.status_.ok() && !self.cells_.empty()) {
    self.row_line_ = self.line_;
    self.status_ = self.HandleRow();
    self.line_ += std::ranges::count(self.cells_, '\n');
  }
  if (!(terminator == '\n' && self.after_return_ && self.cell_ends_.empty())) ++self.line_;
  self.after_return_ = terminator == '\r';
  self.cells_.clear();
  self.cell_ends_.clear();
}

absl::Status Table::HandleRow() {
  if (header_.empty()) return HandleHeader();
  size_t cells = cell_ends_.size();
  while (cells > header_.size() && Cell(cells - 1).empty()) --cells;
  if (cells != header_.size()) {
    return Error(kBadFile, "line {}: the row has {} cells and the header has {}", line_, cells,
                 header_.size());
  }
  ++rows_;
  return on_row_();
}

absl::Status Table::HandleHeader() {
  if (!utf8::is_valid(cells_)) {
    return Error(kBadFile, "line {}: the text is not UTF-8; save the file as CSV UTF-8", line_);
  }
  for (size_t position = 0; position < cell_ends_.size(); ++position) {
    header_.emplace_back(Cell(position));
    const std::string name = Folded(header_.back());
    const auto column =
        std::ranges::find_if(columns_, [&](const Column& c) { return GoesBy(c, name); });
    if (column == columns_.end()) {
      // A data frame's index has no name, or after a second saving this one.
      if (!name.empty() && !name.starts_with("unnamed:"))
        others_.push_back(static_cast<int>(position));
      continue;
    }
    int& known = position_[column - columns_.begin()];
    if (known >= 0) {
      return Error(kBadFile, "line {}: the columns {} and {} both mean {}; keep one", line_,
                   Quote(header_[known]), Quote(header_.back()), column->names[0]);
    }
    known = static_cast<int>(position);
  }
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (position_[column] < 0) GatherPoint(column);
    if (!columns_[column].required || position_[column] >= 0) continue;
    if (!columns_[column].point && !parts_[column].empty()) {
      return Error(
          kBadFile,
          "line {}: {} is in numbered columns, which need a box of states; give low and high",
          line_, columns_[column].names[0]);
    }
    return Error(kBadFile, "line {}: the header has no column {}{}", line_,
                 columns_[column].names[0], others_.empty() ? "" : "; it has " + ignored());
  }
  return absl::OkStatus();
}

void Table::GatherPoint(size_t column) {
  std::map<int, int> by_number;
  for (const int position : others_) {
    const std::string name =
        absl::StrReplaceAll(Folded(header_[position]), {{"[", ""}, {"]", ""}, {".", ""}});
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    int number = 0;
    if (absl::SimpleAtoi(name.substr(digits), &number) &&
        GoesBy(columns_[column], name.substr(0, digits))) {
      by_number.emplace(number, position);
    }
  }
  for (const auto& [number, position] : by_number) parts_[column].push_back(position);
  if (!columns_[column].point || by_number.empty()) return;
  position_[column] = parts_[column][0];
  const std::set<int> taken(parts_[column].begin(), parts_[column].end());
  std::erase_if(others_, [&](int position) { return taken.contains(position); });
}

std::string Table::ignored() const {
  std::string names;
  for (const int position : others_) {
    if (names.size() < 500) names += (names.empty() ? "" : ", ") + Quote(header_[position]);
  }
  return names;
}

std::string_view Table::Cell(size_t position) const {
  const size_t begin = position == 0 ? 0 : cell_ends_[position - 1];
  return std::string_view(cells_).substr(begin, cell_ends_[position] - begin);
}

std::string_view Table::Text(int column) const { return Cell(position_[column]); }

absl::Status Table::CellError(int position, std::string_view rule) const {
  const std::string_view text = Cell(position);
  if (!utf8::is_valid(text)) {
    return Error(kBadFile, "line {}: the text is not UTF-8; save the file as CSV UTF-8", line());
  }
  return Error(kBadFile, "line {}: {} is {}; it must be {}", line(), header_[position],
               text.empty() ? "empty" : Quote(text), rule);
}

absl::StatusOr<double> Table::NumberAt(int position) const {
  if (const auto number = ParseNumber(Cell(position))) return *number;
  return CellError(position, "a finite number, such as 0.25");
}

absl::Status Table::Point(int column, size_t dimension, Array<double>& numbers) const {
  const std::vector<int>& parts = parts_[column];
  if (parts.empty()) {
    const size_t size = numbers.size() + dimension;
    if (AppendPoint(Text(column), numbers) && numbers.size() == size) return absl::OkStatus();
    return CellError(position_[column],
                     fmt::format("a point of {} finite numbers, as the box is", dimension));
  }
  if (parts.size() != dimension) {
    return Error(kBadFile, "{} has {} numbered columns, and the box has {} axes",
                 columns_[column].names[0], parts.size(), dimension);
  }
  for (const int position : parts) {
    ASSIGN_OR_RETURN(numbers.emplace_back(), NumberAt(position));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Table::Flag(int column) const {
  if (!Has(column)) return false;
  if (const auto number = ParseNumber(Text(column)); number == 0 || number == 1) return number == 1;
  const std::string word = Folded(Text(column));
  if (word == "true" || word == "yes") return true;
  if (word == "false" || word == "no") return false;
  return CellError(position_[column], "1 or 0, true or false, or yes or no");
}

absl::StatusOr<int32_t> Table::KnownLabel(int column, const Labels& labels) const {
  if (const auto known = labels.Find(WithoutZeroFraction(WithoutGuard(Text(column)))))
    return *known;
  return CellError(position_[column],
                   fmt::format("one of the model's, such as {}", Quote(labels[0])));
}

absl::StatusOr<int32_t> Table::Label(int column, Labels& labels) const {
  const std::string_view label = WithoutZeroFraction(WithoutGuard(Text(column)));
  if (const auto known = labels.Find(label)) return *known;
  if (label.empty() || label.size() > kMaxLabelBytes || !utf8::is_valid(label)) {
    return CellError(position_[column], fmt::format("a label of 1 to {} bytes", kMaxLabelBytes));
  }
  if (labels.size() == kMaxStates) {
    return Error(kOverLimit, "line {}: there are more than {} labels", line(), kMaxStates);
  }
  return labels.Intern(label);
}

}  // namespace markval
