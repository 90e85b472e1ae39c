#include "server/core/model/variables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/core/base/limits.h"

namespace markval::inline model {
namespace {

constexpr double kWordEnd = 0x1p50;
constexpr size_t kMostVariables = 10'000;
constexpr size_t kMostListedBytes = 800'000;  // So that they fit in any message.
constexpr size_t kMostNameBytes = 200;

// Text that a label such as "a=x, b=y" can hold and give back.
bool FitsALabel(const std::string& text) {
  return !text.empty() && text.size() <= kMostNameBytes &&
         text.find_first_of(",=") == std::string::npos && absl::StripAsciiWhitespace(text) == text;
}

template <typename T>
bool AllDiffer(const std::vector<T>& items) {
  return std::set(items.begin(), items.end()).size() == items.size();
}

absl::Status Check(const Variable& variable) {
  const auto bad = [&](std::string_view fault) {
    return Error(kBadModel, "the variable {} {}", Quote(variable.name), fault);
  };
  const std::string plain = fmt::format(
      "of 1 to {} bytes, with no comma or equals sign, and no space at either end", kMostNameBytes);
  if (!FitsALabel(variable.name)) return bad("needs a name " + plain);
  if (variable.size < 1) return bad("has no values");
  if (std::abs(static_cast<double>(variable.low)) + static_cast<double>(variable.size) > kWordEnd)
    return bad("has values that are too large; they must be within 1e15 of zero");
  const size_t listed = variable.values.size() + variable.labels.size();
  if (listed > 0 && (std::cmp_not_equal(listed, variable.size) || variable.low != 0 ||
                     (!variable.values.empty() && !variable.labels.empty())))
    return bad("must have either a range, or as many numbers or labels as its size");
  if (!std::ranges::all_of(variable.values, [](double x) { return std::abs(x) <= kMaxFactor; }))
    return bad("has a value that is not finite and within 1e30 of zero");
  if (!std::ranges::all_of(variable.labels, FitsALabel)) return bad("needs labels " + plain);
  if (!AllDiffer(variable.values) || !AllDiffer(variable.labels)) return bad("has a value twice");
  return absl::OkStatus();
}

}  // namespace

std::string Variable::Text(int64_t index) const {
  return !labels.empty()  ? labels[index]
         : values.empty() ? std::to_string(low + index)
                          : fmt::to_string(values[index] + 0.0);
}

std::optional<int64_t> Variable::Find(std::string_view text) const {
  const absl::string_view given(text.data(), text.size());
  int64_t index = std::ranges::find(labels, text) - labels.begin();
  if (is_flag()) {
    bool flag = false;
    if (absl::SimpleAtob(given, &flag)) index = flag ? 1 : 0;
  } else if (labels.empty()) {
    double number = 0;
    if (!absl::SimpleAtod(given, &number)) return std::nullopt;
    if (!values.empty()) return Nearest(number);
    const bool whole = std::abs(number) <= kWordEnd && number == std::floor(number);
    index = whole ? static_cast<int64_t>(number) - low : -1;
  }
  return index >= 0 && index < size ? std::optional(index) : std::nullopt;
}

std::optional<int64_t> Variable::Nearest(double number) const {
  const auto distance = [&](double value) { return std::abs(value - number); };
  const auto nearest = std::ranges::min_element(values, {}, distance);
  const auto [least, greatest] = std::ranges::minmax(values);
  const double scale = std::max(std::abs(*nearest), (greatest - least) / static_cast<double>(size));
  if (!(distance(*nearest) <= kGridRounding * scale)) return std::nullopt;
  return nearest - values.begin();
}

std::string Variable::Range() const {
  if (values.empty() && labels.empty())
    return fmt::format("a whole number from {} to {}", low, low + size - 1);
  constexpr int64_t kShown = 6;
  std::string text = "one of " + Text(0);
  for (int64_t i = 1; i < std::min(size - 1, kShown); ++i) text += ", " + Text(i);
  return size == 1 ? text : text + (size > kShown + 1 ? ", ..., " : ", ") + Text(size - 1);
}

absl::StatusOr<Variables> Variables::Create(std::vector<Variable> list) {
  if (list.size() > kMostVariables)
    return Error(kOverLimit, "there are {} variables; the limit is {}", list.size(),
                 kMostVariables);
  Variables made;
  std::set<std::string_view> names;
  size_t listed = 0;  // In bytes.
  double used = 1;    // Of the last word.
  for (const Variable& variable : list) {
    RETURN_IF_ERROR(Check(variable));
    if (!names.insert(variable.name).second)
      return Error(kBadModel, "there are two variables called {}", Quote(variable.name));
    listed += 8 * variable.values.size() + variable.name.size();
    for (const std::string& label : variable.labels) listed += label.size() + 4;
    if (listed > kMostListedBytes)
      return Error(kOverLimit,
                   "the variables' names and listed values take more than {} bytes; use ranges, "
                   "and compute the values",
                   kMostListedBytes);
    const auto size = static_cast<double>(variable.size);
    used *= size;
    if (used > kWordEnd) {
      ++made.words_;
      used = size;
    }
    made.combinations_ *= size;
    made.places_.push_back({made.words_ - 1, 1});
  }
  for (size_t i = list.size(); i-- > 1;) {
    if (made.places_[i - 1].word == made.places_[i].word)
      made.places_[i - 1].stride = made.places_[i].stride * static_cast<double>(list[i].size);
  }
  made.list_ = std::move(list);
  return made;
}

std::optional<size_t> Variables::Find(std::string_view name) const {
  const auto found = std::ranges::find(list_, name, &Variable::name);
  return found == list_.end() ? std::nullopt : std::optional<size_t>(found - list_.begin());
}

bool Variables::IsKey(const double* key) const {
  for (size_t i = 0; i < size(); ++i) {
    const double word = key[places_[i].word];
    const bool leads = i == 0 || places_[i - 1].word != places_[i].word;
    if (leads && (std::signbit(word) || word != std::floor(word) ||
                  word >= places_[i].stride * static_cast<double>(list_[i].size)))
      return false;
  }
  return true;
}

void Variables::AppendPoint(const double* key, Array<double>& point) const {
  for (size_t i = 0; i < size(); ++i) point.push_back(list_[i].Value(Digit(key, i)));
}

std::string Variables::Label(const double* key) const {
  std::string label;
  for (size_t i = 0; i < size(); ++i)
    label.append(i > 0 ? ", " : "").append(list_[i].name).append("=") +=
        list_[i].Text(Digit(key, i));
  return label.empty() ? "0" : label;
}

std::optional<std::vector<double>> Variables::KeyOf(std::string_view label) const {
  std::vector<double> key(words_, 0);
  if (list_.empty()) return label == "0" ? std::optional(key) : std::nullopt;
  const bool tuple = label.starts_with('(') && label.ends_with(')');
  if (tuple) label = label.substr(1, label.size() - 2);
  const std::vector<absl::string_view> parts =
      absl::StrSplit(absl::string_view(label.data(), label.size()), ',', absl::SkipWhitespace());
  if (parts.size() != size()) return std::nullopt;
  const auto bare = [](absl::string_view text) {
    text = absl::StripAsciiWhitespace(text);
    return std::string_view(text.data(), text.size());
  };
  std::vector<bool> seen(size());
  for (size_t i = 0; i < size(); ++i) {
    const size_t equals = parts[i].find('=');
    const std::string_view name = bare(parts[i].substr(0, equals));
    const auto variable =
        equals == absl::string_view::npos || name == list_[i].name ? i : Find(name);
    if (!variable || seen[*variable]) return std::nullopt;
    seen[*variable] = true;
    std::string_view text = bare(parts[i].substr(equals + 1));
    if (tuple && text.size() > 1 && text.starts_with('\'')) text = text.substr(1, text.size() - 2);
    const auto digit = list_[*variable].Find(text);
    if (!digit) return std::nullopt;
    SetDigit(key.data(), *variable, *digit);
  }
  return key;
}

View<double> Valuations::Keys(size_t first, size_t count, Array<double>& buffer) const {
  const size_t words = variables.words();
  if (!keys.empty()) return View<double>(keys).subspan(first * words, count * words);
  buffer.resize(count);
  std::iota(buffer.begin(), buffer.end(), static_cast<double>(first));
  return buffer;
}

bool Valuations::Index() {
  if (keys.empty()) return variables.combinations() <= kMaxStates;
  const size_t words = variables.words();
  if (variables.size() == 0 || keys.size() % words != 0 || size() > kMaxStates) return false;
  const auto key = [&](uint32_t i) { return View<double>(&keys[i * words], words); };
  order.resize(size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::all_of(order, [&](uint32_t i) { return variables.IsKey(key(i).data()); }))
    return false;
  const bool sorted = std::ranges::is_sorted(order, std::ranges::lexicographical_compare, key);
  if (!sorted) std::ranges::sort(order, std::ranges::lexicographical_compare, key);
  const bool differ = std::ranges::adjacent_find(order, std::ranges::equal, key) == order.end();
  if (sorted) order = Array<uint32_t>();
  return differ;
}

std::optional<int32_t> Valuations::Find(const double* key) const {
  if (keys.empty()) return static_cast<int32_t>(key[0]);
  const size_t words = variables.words();
  const View<double> sought(key, words);
  const auto number = [&](size_t place) { return order.empty() ? place : order[place]; };
  const auto own = [&](size_t place) { return View<double>(&keys[number(place) * words], words); };
  const auto places = std::views::iota(size_t{0}, size());
  const size_t place =
      *std::ranges::lower_bound(places, sought, std::ranges::lexicographical_compare, own);
  if (place == size() || !std::ranges::equal(own(place), sought)) return std::nullopt;
  return static_cast<int32_t>(number(place));
}

}  // namespace markval::inline model
