#include "server/formats/header.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "server/formats/cells.h"

namespace markval {
namespace {

int Find(const std::vector<Column>& columns, const std::string& folded) {
  const auto found =
      std::ranges::find_if(columns, [&](const Column& c) { return c.GoesBy(folded); });
  return found == columns.end() ? -1 : static_cast<int>(found - columns.begin());
}

}  // namespace

bool Column::GoesBy(const std::string& folded) const {
  return std::ranges::any_of(names, [&](std::string_view own) {
    return folded.size() <= own.size() && Folded(own) == folded;
  });
}

int ColumnOf(std::string_view header, const std::vector<Column>& columns, const Renames& renames) {
  const std::string name = Folded(header);
  if (name.empty()) return -1;
  for (const auto& [own, given] : renames) {
    if (Folded(given) == name) return Find(columns, Folded(own));
  }
  return Find(columns, name);
}

absl::StatusOr<Header> Header::Match(std::vector<std::string> names, std::vector<Column> columns,
                                     const Renames& renames, std::set<int> reserved) {
  Header header;
  const int count = static_cast<int>(columns.size());
  header.names_ = std::move(names);
  header.columns_ = std::move(columns);
  header.position_.resize(count, -1);
  header.parts_.resize(count);
  header.chosen_.resize(count);
  header.called_.resize(count);
  RETURN_IF_ERROR(header.PlaceRenamed(renames, reserved));
  for (int position = 0; position < std::ssize(header.names_); ++position) {
    if (!reserved.contains(position)) RETURN_IF_ERROR(header.PlaceByName(position, renames));
  }
  for (int column = 0; column < count; ++column) {
    if (!header.Has(column) && !header.Chosen(column))
      RETURN_IF_ERROR(header.PlaceNumbered(column));
  }
  for (int column = 0; column < count; ++column) {
    if (header.columns_[column].required && !header.Has(column))
      return header.Missing(column, header.others_, /*may_lack=*/false);
  }
  return header;
}

absl::Status Header::PlaceRenamed(const Renames& renames, std::set<int>& taken) {
  for (const auto& [own, given] : renames) {
    const int column = Find(columns_, Folded(own));
    if (column < 0 || chosen_[column]) {
      return Error(kBadOption, "columns has {}, which this table does not take, or takes once",
                   Quote(own));
    }
    chosen_[column] = true;
    if (given.empty()) continue;
    std::vector<std::string> names = {given};
    if (columns_[column].holds >= Column::Holds::kPoints) names = absl::StrSplit(given, ',');
    constexpr ptrdiff_t kMostPieces = 8;  // Of one name.
    for (auto first = names.begin(); first != names.end();) {
      // A name may have commas of its own.
      auto last = first + std::min(kMostPieces, names.end() - first);
      auto found = names_.end();
      for (; last != first; --last) {
        const std::string name = absl::StrJoin(first, last, ",");
        found = std::ranges::find(names_, name);
        if (found == names_.end()) found = std::ranges::find(names_, Folded(name), Folded);
        if (found != names_.end()) break;
      }
      if (last == first) return Error(kBadFile, "the header has no column {}", Quote(*first));
      taken.insert(parts_[column].emplace_back(found - names_.begin()));
      first = last;
    }
    position_[column] = parts_[column][0];
    called_[column] = Folded(own);
    if (parts_[column].size() == 1) parts_[column].clear();
  }
  return absl::OkStatus();
}

absl::Status Header::PlaceByName(int position, const Renames& renames) {
  const std::string name = Folded(names_[position]);
  // A data frame's index has no name, or after a second saving this one.
  if (name.empty() || name.starts_with("unnamed:")) return absl::OkStatus();
  const int column = ColumnOf(name, columns_, renames);
  if (column < 0 || chosen_[column]) {
    others_.push_back(position);
    return absl::OkStatus();
  }
  if (Has(column) && name.starts_with("cost") != called_[column].starts_with("cost")) {
    return Error(kBadFile,
                 "the table has both {} and {}; if both count, put the reward less the cost in one "
                 "column reward, and else give --column reward=NAME or --column cost=NAME",
                 Quote(names_[position_[column]]), Quote(names_[position]));
  }
  if (Has(column)) {
    const std::string_view own = name.starts_with("cost") ? "cost" : columns_[column].names[0];
    return Error(
        kBadFile,
        "the columns {0} and {1} both mean {2}; keep one, or name it with --column {2}=NAME",
        Quote(names_[position_[column]]), Quote(names_[position]), own);
  }
  position_[column] = position;
  called_[column] = name;
  return absl::OkStatus();
}

absl::Status Header::PlaceNumbered(int column) {
  std::map<int, int> by_number;
  std::string stem;
  for (const int position : others_) {
    const std::string name = absl::StrReplaceAll(
        Folded(names_[position]), {{"[", ""}, {"]", ""}, {".", ""}, {":", ""}, {"/", ""}});
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    int number = 0;
    if (absl::SimpleAtoi(name.substr(digits), &number) &&
        columns_[column].GoesBy(name.substr(0, digits))) {
      by_number.emplace(number, position);
      stem = name.substr(0, digits);
    }
  }
  if (by_number.empty()) return absl::OkStatus();
  // Arrays of shape (n, 1) give even a label one numbered column.
  const bool lone = by_number.size() == 1 && by_number.contains(0) && stem.size() > 1;
  if (!lone && columns_[column].holds < Column::Holds::kPoints) {
    if (by_number.size() == 1 || !columns_[column].required || !columns_[column].GoesBy("state"))
      return absl::OkStatus();
    return Error(kBadFile,
                 "state is in numbered columns; put each state in one cell, such as (2, 5), or "
                 "learn the log "
                 "of a continuous state with --low and --high");
  }
  for (const auto& [number, position] : by_number) {
    std::erase(others_, position);
    if (!lone) parts_[column].push_back(position);
  }
  position_[column] = by_number.begin()->second;
  called_[column] = stem;
  return absl::OkStatus();
}

std::string Header::Phrase(const std::vector<int>& positions) const {
  constexpr size_t kLongest = 500;
  std::string phrase;
  for (const int position : positions) {
    if (phrase.size() < kLongest) phrase += (phrase.empty() ? "" : ", ") + Quote(names_[position]);
  }
  return phrase;
}

void Header::Assign(int column, int position) {
  position_[column] = position;
  std::erase(others_, position);
}

void Header::Ignore(int column) {
  if (!Has(column)) return;
  others_.insert(std::ranges::upper_bound(others_, position_[column]), position_[column]);
  position_[column] = -1;
}

absl::Status Header::Missing(int column, const std::vector<int>& candidates, bool may_lack) const {
  const Column& wanted = columns_[column];
  const std::string_view own = wanted.names[0];
  const bool reward = wanted.GoesBy("cost");
  std::string text = fmt::format("the header has no column {}{}", own, reward ? " or cost" : "");
  if (candidates.empty()) return MakeError(kBadFile, text);
  text += fmt::format("; it has {}. If that is it, give --column {}=NAME", Phrase(candidates), own);
  if (reward) text += " where more is better, or --column cost=NAME where less is";
  if (may_lack) text += fmt::format("; if the table has none, give --column {}=", own);
  return MakeError(kBadFile, text);
}

}  // namespace markval
