#include "server/formats/cells.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "server/core/model/look_alikes.h"

namespace markval {
namespace {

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

// Whether it has the form of printf's %e, in which np.savetxt writes even integers.
bool IsScientific(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  return cell.size() >= 7 && cell[1] == '.' && cell.end()[-4] == 'e' &&
         (cell.end()[-3] == '+' || cell.end()[-3] == '-');
}

}  // namespace

std::optional<double> ParseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) {
    return std::nullopt;
  }
  return value;
}

std::optional<bool> ParseFlag(std::string_view text) {
  if (text == "0" || text == "false" || text == "FALSE") return false;
  const std::string word = Folded(text);
  if (word == "true" || word == "yes" || word == "t" || word == "y") return true;
  if (word == "false" || word == "no" || word == "f" || word == "n") return false;
  if (text == "0,0" || text == "1,0") return text[0] == '1';
  const std::optional<double> number = ParseNumber(text);
  return number == 0 || number == 1 ? std::optional(number == 1) : std::nullopt;
}

std::string Folded(std::string_view text) {
  std::string folded;
  for (const char c : absl::StrReplaceAll({text.data(), text.size()}, {{"\u00A0", ""}})) {
    // R writes a point for each space.
    if (absl::ascii_isalpha(c) && folded.ends_with('.')) folded.pop_back();
    if (!absl::ascii_isspace(c) && c != '_' && c != '-') folded += absl::ascii_tolower(c);
  }
  return folded;
}

std::string_view LabelOf(std::string_view cell, std::string& scratch) {
  if (const auto number = IsScientific(cell) ? ParseNumber(cell) : std::nullopt)
    return scratch = fmt::to_string(*number + 0.0);
  if (cell.empty() || (cell.back() != '0' && cell[0] != '\'')) return cell;
  return WithoutZeroFraction(WithoutGuard(cell));
}

std::string LabelOf(std::string_view cell) {
  std::string scratch;
  return std::string(LabelOf(cell, scratch));
}

std::string CellOf(const std::string& label) {
  return WithoutGuard(label).size() == label.size() ? label : '\'' + label;
}

bool IsMissingMark(std::string_view cell) {
  // Those of R, pandas, databases and spreadsheets.
  static constexpr std::array<std::string_view, 24> kMarks = {
      "NA",    "N/A",     "n/a",    "NaN",    "nan",   "NAN",    "-nan",    "NaT",
      "<NA>",  "NULL",    "null",   "Null",   "\\N",   "(null)", "#N/A",    "#VALUE!",
      "#REF!", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "N.A.",   "(blank)", "?"};
  return !cell.empty() && !absl::ascii_isdigit(cell[0]) && std::ranges::count(kMarks, cell) > 0;
}

std::vector<int32_t> DoubtfulLabels(const Labels& labels) {
  static constexpr std::array<std::string_view, 12> kWords = {
      "None",    "none",      "NONE", "na", "n.a.",   "nil",
      "missing", "undefined", "-",    "--", "\u2014", "."};
  std::vector<int32_t> found;
  for (const std::string_view word : kWords) {
    if (const auto label = labels.Find(word)) found.push_back(*label);
  }
  return found;
}

absl::Status CheckNoLookAlikes(const Spaces& spaces, int32_t first_state, int32_t first_action) {
  for (const auto& [kind, labels, first] : {std::tuple("states", &spaces.states, first_state),
                                            std::tuple("actions", &spaces.actions, first_action)}) {
    const auto pair = FindLookAlikes(*labels, first);
    if (!pair) continue;
    return Error(kBadFile,
                 "the {} {} and {} look alike; spell them alike if they are one or, only if they "
                 "are really two, give --exact-labels",
                 kind, Quote((*labels)[pair->first]), Quote((*labels)[pair->second]));
  }
  return absl::OkStatus();
}

bool NamesAnEnd(const std::string& name) {
  constexpr std::array kParts = {"done",  "termina",    "finish", "gameover",
                                 "ended", "episodeend", "islast", "absorb"};
  return name == "end" || name == "last" || std::ranges::any_of(kParts, [&](const char* part) {
           return name.find(part) != std::string::npos;
         });
}

absl::Status MissingStateError(int64_t line, std::string_view label) {
  return Error(kBadFile,
               "line {}: the next state is {}, which looks like a missing value; mark the row as "
               "terminated if its episode ends there or, only if that is a state's name, give "
               "--exact-labels",
               line, Quote(label));
}

absl::Status StagesError() {
  return Error(kBadFile,
               "the policy has several stages, which need the columns stage, state and action, as "
               "solve --output writes them");
}

}  // namespace markval
