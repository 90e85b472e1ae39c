// How a table reads the cells of its current row.

#include <utf8.h>

#include "absl/strings/ascii.h"
#include "server/core/base/limits.h"
#include "server/core/model/look_alikes.h"
#include "server/formats/cells.h"
#include "server/formats/table.h"

namespace markval {

bool HoldsFlags(const TableStart& start, int position) {
  return std::ranges::all_of(start.rows, [&](const TableStart::Row& row) {
    return ParseFlag(row.cells[position]).has_value();
  });
}

absl::Status Table::CellError(int position, std::string_view rule) {
  const std::string_view text = TextAt(position);
  if (!utf8::is_valid(text))
    return Error(kBadFile, "line {}: the text is not UTF-8; save the file as CSV UTF-8", line());
  const std::string& name = header_.name(position);
  return Error(kBadFile, "line {}: {} is {}; it must be {}", line(),
               name.empty() ? fmt::format("column {}", position + 1) : name,
               text.empty() ? "empty" : Quote(text), rule);
}

bool Table::BlankAt(int position) const {
  const Field& field = cells_[position];
  return field.size == 0 ||
         (field.index < 0 && !options_.exact_labels && IsMissingMark(field.text()));
}

absl::StatusOr<double> Table::ReadNumber(int position) {
  if (const auto number = numbers_.Read(TextAt(position), line(), /*may_be_money=*/true))
    return *number;
  return CellError(position, "a finite number, such as 1234.5 or $1,234.50");
}

absl::StatusOr<double> Table::ReadChance(int position) {
  const std::string_view text = TextAt(position);
  const auto read = [&](std::string_view part) {
    return numbers_.Read(part, line(), /*may_be_money=*/false);
  };
  const size_t mark = text.find_first_of("/%");
  const std::optional<double> above = read(text.substr(0, mark));
  const std::optional<double> below = mark == std::string_view::npos ? 1
                                      : text[mark] == '/'            ? read(text.substr(mark + 1))
                                      : mark + 1 == text.size()      ? 100
                                                                     : 0;
  if (above && below > 0) return *above / *below;
  return CellError(position, "a probability, such as 0.25, 1/4 or 25%");
}

absl::Status Table::Point(int column, size_t dimension, Array<double>& numbers) {
  const std::vector<int>& parts = header_.parts(column);
  if (parts.empty()) {
    const size_t size = numbers.size() + dimension;
    if (AppendPoint(Text(column), numbers) && numbers.size() == size) return absl::OkStatus();
    return CellError(header_.position(column),
                     fmt::format("a point of {} finite numbers, as the box is", dimension));
  }
  if (parts.size() != dimension) {
    return Error(kBadFile, "{} has {} numbered columns, and the box has {} axes",
                 header_.columns()[column].names[0], parts.size(), dimension);
  }
  for (const int position : parts) {
    ASSIGN_OR_RETURN(numbers.emplace_back(), NumberAt(position));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Table::ReadFlag(int column) {
  if (cell(column).index == 1) return true;
  if (const std::optional<bool> flag = ParseFlag(Text(column))) return *flag;
  return CellError(header_.position(column), "1 or 0, true or false, or yes or no");
}

absl::StatusOr<int32_t> Table::KnownLabel(int column, const Labels& labels) {
  const std::string_view label = LabelOf(Text(column), label_);
  if (const auto known = labels.Find(label)) return *known;
  return CellError(header_.position(column),
                   fmt::format("one of the model's, such as {}{}", Quote(labels[0]),
                               LookAlikeHint(labels, label)));
}

absl::StatusOr<int32_t> Table::ReadLabel(int position, Labels& labels) {
  if (labels.numbered() && cells_[position].index == labels.size() &&
      labels.size() < limits().states)
    return labels.AddNumber();
  const std::string_view label = LabelOf(TextAt(position), label_);
  if (const auto known = labels.Find(label)) return *known;
  if (label.empty() || label.size() > kMaxLabelBytes || !utf8::is_valid(label))
    return CellError(position, fmt::format("a label of 1 to {} bytes", kMaxLabelBytes));
  if (BlankAt(position)) {
    return CellError(position,
                     "a label, and not the mark of a missing value; only if it is really a name, "
                     "give --exact-labels");
  }
  if (labels.size() >= limits().states) {
    return Error(kOverLimit,
                 "line {}: there are more than {} labels, which is the server's limit `states`",
                 line(), limits().states);
  }
  return labels.Intern(label);
}

}  // namespace markval
