#include "server/formats/wide_layout.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "server/formats/cells.h"
#include "server/formats/columns.h"

namespace markval {
namespace {

// What may stand before each next state's label, as in `to_dry` or `P(dry)`.
constexpr std::array<std::string_view, 11> kPrefixes = {
    "", "to_", "to ", "to:", "p_", "p(", "pr(", "prob_", "prob(", "next_", "next "};

// Nothing if the header does not have the prefix.
std::optional<std::string> LabelAfter(std::string_view prefix, const std::string& header) {
  if (!absl::StartsWithIgnoreCase(header, std::string(prefix))) return std::nullopt;
  const bool bracketed = prefix.ends_with('(') && header.ends_with(')');
  return LabelOf(header.substr(prefix.size(), header.size() - prefix.size() - (bracketed ? 1 : 0)));
}

// Whether a column's first rows have words, which no probability has.
bool HoldsWords(const TableStart& start, int position) {
  return std::ranges::any_of(start.rows, [&](const TableStart::Row& row) {
    const std::string& cell = row.cells[position];
    return std::ranges::count_if(cell, absl::ascii_isalpha) > 1 && !IsMissingMark(cell);
  });
}

// Whether, in the first rows, the last of some columns is about the sum of the others.
bool LastIsSum(const TableStart& start, const std::vector<int>& positions) {
  return std::ranges::all_of(start.rows, [&](const TableStart::Row& row) {
    double sum = 0;
    double last = 0;
    for (const int position : positions) {
      const std::string_view cell = row.cells[position];
      sum += std::exchange(
          last, NumberReader().Read(cell.substr(0, cell.find('%')), 0, false).value_or(0));
    }
    return std::abs(sum - last) <= kRoundingShare * last;
  });
}

std::optional<WideLayout> WithStatesAt(int state, const TableStart& start, const Renames& renames) {
  std::set<std::string> labels;  // Folded, so that a misspelt one is still found, and then refused.
  for (const TableStart::Row& row : start.rows) labels.insert(Folded(LabelOf(row.cells[state])));
  labels.erase("");
  const bool letters = Folded(start.names[state]) == "s";
  const std::vector roles = {columns::NextState(false), columns::Action(false),
                             columns::Reward(false)};
  std::vector<int> rest;
  for (int position = 0; position < std::ssize(start.names); ++position) {
    const std::string& header = start.names[position];
    const std::string name = Folded(header);
    if (position == state || name.empty() || name.starts_with("unnamed:")) continue;
    const bool named =
        std::ranges::any_of(renames, [&](auto& one) { return Folded(one.second) == name; });
    const bool may_have_role = named || (!labels.contains(name) && (name.size() > 1 || letters));
    const int role = may_have_role ? ColumnOf(header, roles, renames) : -1;
    if (role == 0) return std::nullopt;
    if (role < 0 && (labels.contains(name) || !HoldsWords(start, position)))
      rest.push_back(position);
  }
  if (rest.empty()) return std::nullopt;
  const std::string last = Folded(start.names[rest.back()]);
  const bool has_sums =
      (IsTotal(last) && !labels.contains(last)) ||
      ((IsTotal(last) || last == "n" || last == "count") && LastIsSum(start, rest));
  for (const std::string_view prefix : kPrefixes) {
    WideLayout layout{state};
    bool names_a_row = false;
    for (const int position : rest) {
      if (position == rest.back() && has_sums) {
        layout.total = position;
      } else if (const auto label = LabelAfter(prefix, start.names[position])) {
        layout.next_states.push_back({position, *label});
        names_a_row |= labels.contains(Folded(*label));
      }
    }
    if (names_a_row) return layout;
  }
  return std::nullopt;
}

}  // namespace

bool IsTotal(std::string_view label) {
  const std::string name = Folded(label);
  return name == "total" || name == "sum" || name == "all" || name == "rowsum" ||
         name == "rowtotal" || name == "grandtotal";
}

std::optional<WideLayout> FindWideLayout(const TableStart& start, const Renames& renames) {
  const auto first_for = [&](const Column& column, size_t shortest) {
    return std::ranges::find_if(start.names, [&](const std::string& name) {
      return name.size() >= shortest && ColumnOf(name, {column}, renames) == 0;
    });
  };
  const auto end = start.names.end();
  if (first_for(columns::NextState(false), 1) != end &&
      first_for(columns::Probability(false), 1) != end)
    return std::nullopt;
  const auto named = first_for(columns::State(), 2);
  int state = named == end ? 0 : static_cast<int>(named - start.names.begin());
  const auto is_blank = [&](const TableStart::Row& row) { return row.cells[state].empty(); };
  while (named == end && state + 1 < std::ssize(start.names) &&
         std::ranges::all_of(start.rows, is_blank))
    ++state;
  return WithStatesAt(state, start, renames);
}

}  // namespace markval
