#include "server/formats/state_columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "server/core/base/limits.h"
#include "server/formats/cells.h"
#include "server/formats/log_header.h"

namespace markval {
namespace {

using enum log_header::LogColumn;

bool Has(const Header& header, int column) {
  return column < std::ssize(header.columns()) && header.Has(column);
}

std::vector<int> PositionsOf(const Header& header, int column) {
  if (!Has(header, column)) return {};
  return header.parts(column).empty() ? std::vector{header.position(column)} : header.parts(column);
}

std::optional<double> TruthOf(std::string_view text) {
  const std::string word = Folded(text);
  return word == "true" || word == "false" ? std::optional<double>(word == "true") : std::nullopt;
}

bool IsText(std::string_view cell) {
  return !cell.empty() && !IsMissingMark(cell) && !TruthOf(cell) &&
         !NumberReader().Read(cell, 0, /*may_be_money=*/true);
}

// Whether the first rows have text there. One among many numbers is more likely a slip.
bool HoldsText(const TableStart& start, int position) {
  constexpr size_t kMostCodes = 20;
  std::set<std::string_view> numbers;
  std::set<std::string_view> texts;
  for (const TableStart::Row& row : start.rows)
    (IsText(row.cells[position]) ? texts : numbers).insert(row.cells[position]);
  return !texts.empty() && (numbers.size() <= kMostCodes || 4 * texts.size() > numbers.size());
}

}  // namespace

// One column is of measurements if it has fractions that hardly ever repeat.
bool StateColumns::AreIn(const Header& header, const TableStart& start) {
  constexpr size_t kLeastRows = 50;
  if (header.parts(kState).size() > 1 || Has(header, kPolicy)) return true;
  std::set<double> fractions;
  for (const TableStart::Row& row : start.rows) {
    const double number = ParseNumber(row.cells[header.position(kState)]).value_or(0);
    if (std::abs(1000 * number - std::round(1000 * number)) > 1e-6) fractions.insert(number);
  }
  return start.rows.size() >= kLeastRows && 20 * fractions.size() >= 19 * start.rows.size();
}

Renames StateColumns::WithKnown(Renames renames, const Spaces& spaces) {
  std::vector<std::string_view> names;
  for (const StateColumn& column : spaces.columns) {
    if (column.of_policy) renames.try_emplace("policy", column.name);
    if (!column.of_policy) names.push_back(column.name);
  }
  if (!names.empty()) renames.try_emplace("state", fmt::to_string(fmt::join(names, ",")));
  return renames;
}

absl::StatusOr<StateColumns> StateColumns::Of(const Header& header, const TableStart& start,
                                              Spaces& spaces) {
  std::vector<int> own = PositionsOf(header, kState);
  std::vector<int> next = PositionsOf(header, kNextState);
  if (own.size() > kMaxStateColumns)
    return Error(kOverLimit, "state has more than {} columns", kMaxStateColumns);
  if (!next.empty() && next.size() != own.size())
    return Error(kBadFile, "state has {} columns and next_state has {}; they must match",
                 own.size(), next.size());
  if (std::set(own.begin(), own.end()).size() < own.size())
    return Error(kBadOption, "state has a column twice");
  const bool policy = Has(header, kPolicy);
  if (policy && !next.empty() && !Has(header, kNextPolicy))
    return Error(kBadFile,
                 "the log has next states, so it needs the policy's action in those too: give "
                 "--column next_policy=NAME or, if each is its episode's next row, --column "
                 "next_state=");
  if (policy) own.push_back(header.position(kPolicy));
  if (policy && !next.empty()) next.push_back(header.position(kNextPolicy));
  if (spaces.columns.empty()) {
    for (const int position : own) spaces.columns.push_back({header.name(position), Labels()});
    spaces.columns.back().of_policy = policy;
    spaces.box = Box::Unbounded(own.size());
  }
  StateColumns columns(spaces);
  for (StateColumn& column : spaces.columns) {
    const auto found = std::ranges::find_if(own, [&](int position) {
      return column.of_policy ? policy && position == own.back()
                              : Folded(header.name(position)) == Folded(column.name);
    });
    if (found == own.end() || own.size() != spaces.columns.size() ||
        policy != spaces.has_policy_column())
      return Error(kBadFile, "the session's columns are {}; a later log needs the same",
                   fmt::join(spaces.columns | std::views::transform(&StateColumn::name), ", "));
    columns.positions_[0].push_back(*found);
    if (!next.empty()) columns.positions_[1].push_back(next[found - own.begin()]);
    columns.has_text_.push_back(column.nominal() || column.of_policy ||
                                (!column.has_numbers && HoldsText(start, *found)));
    column.has_numbers |= !columns.has_text_.back() &&
                          std::ranges::any_of(start.rows, [&](const TableStart::Row& row) {
                            return !row.cells[*found].empty() && !IsMissingMark(row.cells[*found]);
                          });
  }
  return columns;
}

std::vector<int> StateColumns::numeric() const {
  std::vector<int> found;
  for (const std::vector<int>& positions : positions_) {
    for (size_t axis = 0; axis < positions.size(); ++axis) {
      if (!has_text_[axis]) found.push_back(positions[axis]);
    }
  }
  return found;
}

absl::StatusOr<double> StateColumns::ReadCell(Table& table, int position, size_t axis) {
  StateColumn& column = spaces_->columns[axis];
  if (!column.of_policy && table.BlankAt(position)) {
    column.has_gaps = true;
    return kMissing;
  }
  if (!column.has_numbers && !has_text_[axis]) has_text_[axis] = IsText(table.TextAt(position));
  if (has_text_[axis]) {
    ASSIGN_OR_RETURN(const int32_t category, table.LabelAt(position, column.categories));
    if (category < kMaxCategories) return category;
    return Error(kOverLimit,
                 "line {}: {} has more than {} different texts; leave it out of the state or, if "
                 "it is a date, give it as a number",
                 table.line(), Quote(column.name), kMaxCategories);
  }
  column.has_numbers = true;
  const std::optional<double> truth =
      std::isnan(table.PlainAt(position)) ? TruthOf(table.TextAt(position)) : std::nullopt;
  const absl::StatusOr<double> number = truth ? *truth : table.NumberAt(position);
  if (number.ok() && std::abs(*number) < -kMissing) return number;
  return table.CellError(position, "a finite number, as the others in its column are, or empty");
}

absl::Status StateColumns::Read(Table& table, bool next, Array<double>& point) {
  for (size_t axis = 0; const int position : positions_[next ? 1 : 0]) {
    ASSIGN_OR_RETURN(point.emplace_back(), ReadCell(table, position, axis++));
  }
  return absl::OkStatus();
}

absl::Status StateColumns::Finish(std::vector<std::string>& notes, bool exact_labels) {
  std::array<std::vector<std::string>, 3> kinds;
  for (const StateColumn& column : spaces_->columns) {
    if (!column.of_policy) kinds[column.nominal() ? 1 : 0].push_back(Quote(column.name));
    if (column.has_gaps) kinds[2].push_back(Quote(column.name));
    if (exact_labels) continue;
    if (const absl::Status alike = CheckNoLookAlikes({column.categories, Labels()}); !alike.ok())
      return Prefixed("the column " + Quote(column.name), alike);
  }
  for (size_t i = 0; const char* kind : {"numbers", "categories", "values missing"}) {
    if (const std::vector<std::string>& names = kinds[i++]; !names.empty())
      notes.push_back(fmt::format("state columns with {}: {}", kind, fmt::join(names, ", ")));
  }
  if (!spaces_->has_policy_column()) return absl::OkStatus();
  const Labels& taken = spaces_->columns.back().categories;
  const int32_t logged = spaces_->actions.size();
  for (int32_t i = 0; i < taken.size(); ++i) spaces_->actions.Intern(taken[i]);
  if (spaces_->actions.size() < logged + taken.size()) return absl::OkStatus();
  return Error(kBadFile, "the policy takes none of the log's actions: it has {}, and the log {}",
               Quote(taken[0]), Quote(spaces_->actions[0]));
}

}  // namespace markval
