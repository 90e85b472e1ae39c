#include "server/formats/table.h"

#include <utf8.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "server/core/limits.h"
#include "server/formats/cells.h"

namespace markval {
namespace {

constexpr size_t kHeadBytes = 1 << 16;
constexpr int kMostTitleLines = 50;

bool MayPartThousands(std::string_view text, size_t mark, double as_decimal) {
  return text.size() == mark + 4 && std::abs(as_decimal) >= 1 && std::abs(as_decimal) < 1000;
}

}  // namespace

bool Column::GoesBy(const std::string& folded) const {
  return std::ranges::any_of(names, [&](auto own) { return Folded(own) == folded; });
}

Table::Table(std::vector<Column> columns, std::function<absl::Status()> on_row,
             const ReadOptions& options)
    : columns_(std::move(columns)),
      on_row_(std::move(on_row)),
      renames_(options.columns),
      pool_(options.pool),
      position_(columns_.size(), -1),
      called_(columns_.size()),
      parts_(columns_.size()) {}

absl::Status Table::TakeText(std::string_view text) {
  if (rows_) return rows_->Feed(text);
  head_ += text;
  return head_.size() < kHeadBytes ? absl::OkStatus() : FindHeader();
}

absl::Status Table::Finish() {
  RETURN_IF_ERROR(decoder_.Finish());
  if (!rows_) RETURN_IF_ERROR(FindHeader());
  RETURN_IF_ERROR(rows_->Finish());
  if (count_ == 0)
    return Error(kBadFile, "the file {}",
                 header_.empty() ? "is empty" : "has a header but no rows");
  if (point_line_ != 0 && comma_line_ != 0) {
    return Error(kBadFile,
                 "line {} has a number with a point and line {} one with a comma; use one decimal "
                 "mark, and none for thousands",
                 point_line_, comma_line_);
  }
  if (point_line_ != 0 && !sure_of_point_) {
    return Error(kBadFile,
                 "line {}: between semicolons, a number's point may be a decimal mark or may part "
                 "thousands; write it with a decimal comma and no point",
                 point_line_);
  }
  if (doubtful_line_ == 0 || comma_line_ != 0) return absl::OkStatus();
  return Error(kBadFile,
               "line {}: a number's comma may be a decimal mark or may part thousands; write it "
               "with a decimal point and no comma",
               doubtful_line_);
}

// The header is the first line that names most of the columns, under the delimiter that does that.
absl::Status Table::FindHeader() {
  std::string_view rest = head_;
  std::string_view from = rest;
  int64_t first_line = 1;
  std::pair<int, int64_t> best = {-1, 0};  // The columns named, and the cells.
  for (int64_t line = 1; line <= kMostTitleLines && !rest.empty(); ++line) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    for (const char delimiter : {',', ';', '\t'}) {
      const auto score = [&](View<Field> cells) {
        std::set<int> named;
        for (const Field& name : cells) named.insert(ColumnOf(name.text()));
        named.erase(-1);
        const std::pair<int, int64_t> found(named.size(), cells.size());
        if (line == first_line || best.first < 0 ? found > best : found.first > best.first) {
          std::tie(best, from, first_line, delimiter_) = std::tie(found, rest, line, delimiter);
        }
        return absl::OkStatus();
      };
      Rows one(delimiter, line, score);
      if (one.Feed(rest.substr(0, end)).ok()) one.Finish().IgnoreError();
    }
    rest.remove_prefix(std::min(rest.size(), end + (rest.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  rows_.emplace(
      delimiter_ == 0 ? ',' : delimiter_, first_line,
      [this](auto cells) { return HandleRow(cells); }, pool_);
  return rows_->Feed(from);
}

int Table::ColumnOf(std::string_view header) const {
  std::string name = Folded(header);
  for (const auto& [own, given] : renames_) {
    if (Folded(given) == name) name = Folded(own);
  }
  const auto column =
      std::ranges::find_if(columns_, [&](const Column& c) { return c.GoesBy(name); });
  return column == columns_.end() ? -1 : static_cast<int>(column - columns_.begin());
}

bool Table::Called(int column, std::string_view name) const { return called_[column] == name; }

absl::Status Table::HandleRow(View<Field> cells) {
  cells_ = cells;
  if (header_.empty()) return HandleHeader();
  size_t size = cells.size();
  while (size > header_.size() && cells[size - 1].size == 0) --size;
  if (size != header_.size())
    return Error(kBadFile, "line {}: the row has {} cells and the header has {}", line(), size,
                 header_.size());
  ++count_;
  return on_row_();
}

absl::Status Table::PlaceRenamed() {
  for (const auto& [own, given] : renames_) {
    const auto column =
        std::ranges::find_if(columns_,
                             [name = Folded(own)](const Column& c) { return c.GoesBy(name); }) -
        columns_.begin();
    if (column == std::ssize(columns_) || Has(column))
      return Error(kBadOption, "columns has {}, which this table does not take, or takes once",
                   Quote(own));
    std::vector<std::string> names = {given};
    if (columns_[column].point) names = absl::StrSplit(given, ',');
    for (const std::string& name : names) {
      auto found = std::ranges::find(header_, name);
      if (found == header_.end()) found = std::ranges::find(header_, Folded(name), Folded);
      if (found == header_.end())
        return Error(kBadFile, "line {}: the header has no column {}", line(), Quote(name));
      parts_[column].push_back(static_cast<int>(found - header_.begin()));
    }
    position_[column] = parts_[column][0];
    called_[column] = Folded(own);
  }
  return absl::OkStatus();
}

absl::Status Table::HandleHeader() {
  constexpr size_t kMostColumns = 3 * kMaxDenseFeatures;
  if (cells_.size() > kMostColumns)
    return Error(kOverLimit, "line {}: there are more than {} columns", line(), kMostColumns);
  for (const Field& name : cells_) header_.emplace_back(name.text());
  for (const std::string& name : header_) {
    if (!utf8::is_valid(name)) return CellError(static_cast<int>(&name - header_.data()), "");
  }
  RETURN_IF_ERROR(PlaceRenamed());
  const std::vector<int> renamed = position_;
  std::set<int> taken;
  for (std::vector<int>& parts : parts_) {
    taken.insert(parts.begin(), parts.end());
    if (parts.size() == 1) parts.clear();
  }
  for (int position = 0; position < std::ssize(header_); ++position) {
    const std::string name = Folded(header_[position]);
    // A data frame's index has no name, or after a second saving this one.
    if (taken.contains(position) || name.empty() || name.starts_with("unnamed:")) continue;
    const int column = ColumnOf(name);
    if (column < 0 || renamed[column] >= 0) {
      others_.push_back(position);
      continue;
    }
    if (Has(column)) {
      return Error(
          kBadFile,
          "line {}: the columns {} and {} both mean {}; keep one, or name it with --column", line(),
          Quote(header_[position_[column]]), Quote(header_[position]), columns_[column].names[0]);
    }
    position_[column] = position;
    called_[column] = name;
  }
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (position_[column] < 0) GatherPoint(column);
    if (!columns_[column].required || position_[column] >= 0) continue;
    if (!columns_[column].point && !parts_[column].empty()) {
      return Error(
          kBadFile,
          "line {}: {} is in numbered columns, which need a box of states; give low and high",
          line(), columns_[column].names[0]);
    }
    return Error(
        kBadFile, "line {}: the header has no column {}{}{}", line(), columns_[column].names[0],
        columns_[column].GoesBy("cost") ? " or cost" : "",
        others_.empty()
            ? ""
            : "; it has " + ignored() +
                  ", and --column, or --policy-column for --policy, can say which is meant");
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
        columns_[column].GoesBy(name.substr(0, digits))) {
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

bool Table::Ignores(std::string_view word) const {
  return std::ranges::any_of(others_, [&](int position) {
    return Folded(header_[position]).find(word) != std::string::npos;
  });
}

absl::Status Table::CellError(int position, std::string_view rule) const {
  const std::string_view text = cells_[position].text();
  if (!utf8::is_valid(text)) {
    return Error(kBadFile, "line {}: the text is not UTF-8; save the file as CSV UTF-8", line());
  }
  return Error(kBadFile, "line {}: {} is {}; it must be {}", line(), header_[position],
               text.empty() ? "empty" : Quote(text), rule);
}

std::optional<double> Table::Read(std::string_view text) const {
  const auto note = [&](int64_t& first) { first = first == 0 ? line() : first; };
  if (const auto plain = ParseNumber(text)) {
    if (const size_t point = sure_of_point_ ? std::string_view::npos : text.find('.');
        point != std::string_view::npos) {
      note(point_line_);
      sure_of_point_ = delimiter_ != ';' || !MayPartThousands(text, point, *plain);
    }
    return plain;
  }
  const std::string bare(absl::StripAsciiWhitespace(
      absl::StrReplaceAll({text.data(), text.size()}, {{"\u2212", "-"}, {"\u00A0", " "}})));
  const size_t comma = bare.find(',');
  if (comma == std::string::npos) return bare.size() == text.size() ? std::nullopt : Read(bare);
  const auto number = ParseNumber(absl::StrReplaceAll(bare, {{",", "."}}));
  const bool thousands = delimiter_ != ';' && number && MayPartThousands(bare, comma, *number);
  if (number) note(thousands ? doubtful_line_ : comma_line_);
  return number;
}

absl::StatusOr<double> Table::ReadNumber(int position) const {
  if (const auto number = Read(cells_[position].text())) return *number;
  return CellError(position, "a finite number, such as 1234.5, with no unit or mark for thousands");
}

absl::StatusOr<double> Table::ReadChance(int column) const {
  const std::string_view text = Text(column);
  if (const auto number = Read(text)) return *number;
  const size_t mark = text.find_first_of("/%");
  const auto part = [&](size_t begin, size_t size) {
    return Read(std::string(absl::StripAsciiWhitespace(std::string(text.substr(begin, size)))));
  };
  if (mark != std::string_view::npos) {
    const auto above = part(0, mark);
    const auto below = text[mark] == '/'         ? part(mark + 1, text.size())
                       : mark + 1 == text.size() ? 100
                                                 : 0;
    if (above && below > 0) return *above / *below;
  }
  return CellError(position_[column], "a probability, such as 0.25, 1/4 or 25%");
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

absl::StatusOr<bool> Table::ReadFlag(int column) const {
  const std::string_view text = Text(column);
  if (text == "0" || text == "false" || text == "FALSE") return false;
  if (const auto number = Read(text); number == 0 || number == 1) return number == 1;
  const std::string word = Folded(text);
  if (word == "true" || word == "yes" || word == "t" || word == "y") return true;
  if (word == "false" || word == "no" || word == "f" || word == "n") return false;
  return CellError(position_[column], "1 or 0, true or false, or yes or no");
}

absl::StatusOr<int32_t> Table::KnownLabel(int column, const Labels& labels) const {
  if (const auto known = labels.Find(LabelOf(Text(column)))) return *known;
  return CellError(position_[column],
                   fmt::format("one of the model's, such as {}", Quote(labels[0])));
}

absl::StatusOr<int32_t> Table::ReadLabel(int column, Labels& labels) const {
  if (labels.numbered() && cell(column).index == labels.size() && labels.size() < limits().states)
    return labels.AddNumber();
  const std::string_view label = LabelOf(Text(column));
  if (const auto known = labels.Find(label)) return *known;
  if (label.empty() || label.size() > kMaxLabelBytes || !utf8::is_valid(label)) {
    return CellError(position_[column], fmt::format("a label of 1 to {} bytes", kMaxLabelBytes));
  }
  if (labels.size() >= limits().states) {
    return Error(kOverLimit,
                 "line {}: there are more than {} labels, which is the server's limit `states`",
                 line(), limits().states);
  }
  return labels.Intern(label);
}

}  // namespace markval
