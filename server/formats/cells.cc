#include "server/formats/cells.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include <cmath>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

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

std::string Likeness(const std::string& label) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(label.c_str())), std::free);
  std::string bare =
      absl::StrReplaceAll(folded ? reinterpret_cast<const char*>(folded.get()) : label,
                          {{" ", ""}, {"\t", ""}, {"\u2212", "-"}});
  if (bare.find_first_not_of("0123456789,.+-e") != std::string::npos) return bare;
  const std::optional<double> number = ParseNumber(absl::StrReplaceAll(bare, {{",", "."}}));
  return number && std::abs(*number) < 1e15 && *number == std::floor(*number)
             ? fmt::to_string(*number)
             : bare;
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

std::string Folded(std::string_view text) {
  std::string folded;
  for (const char c : text) {
    if (c != ' ' && c != '_' && c != '-') folded += absl::ascii_tolower(c);
  }
  return folded;
}

std::string_view LabelOf(std::string_view cell) {
  if (cell.empty() || (cell.back() != '0' && cell[0] != '\'')) return cell;
  return WithoutZeroFraction(WithoutGuard(cell));
}

std::string CellOf(const std::string& label) {
  return WithoutGuard(label).size() == label.size() ? label : '\'' + label;
}

std::optional<std::pair<int32_t, int32_t>> FindTwins(const Labels& labels,
                                                     const std::vector<bool>& lonely,
                                                     const std::vector<bool>& known) {
  if (labels.numbered()) return std::nullopt;
  absl::flat_hash_map<std::string, int32_t> by_likeness;
  for (int32_t i = 0; i < labels.size(); ++i) {
    if (lonely[i]) by_likeness.emplace(Likeness(labels[i]), i);
  }
  for (int32_t i = 0; i < labels.size() && !by_likeness.empty(); ++i) {
    const auto twin = known[i] ? by_likeness.find(Likeness(labels[i])) : by_likeness.end();
    if (twin != by_likeness.end() && twin->second != i) return std::pair(twin->second, i);
  }
  return std::nullopt;
}

absl::Status TwinError(int64_t line, const Labels& labels, std::pair<int32_t, int32_t> twins) {
  return Error(kBadFile,
               "line {}: next_state {} has no actions, but {} has; spell them alike, or more "
               "differently if they are two states",
               line, Quote(labels[twins.first]), Quote(labels[twins.second]));
}

}  // namespace markval
