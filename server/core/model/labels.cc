#include "server/core/model/labels.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <numeric>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "server/core/base/limits.h"

namespace markval::inline model {
namespace {

// The integer of which `label` is the usual spelling.
std::optional<int64_t> AsInteger(std::string_view label) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(label.data(), label.data() + label.size(), value);
  if (error != std::errc() || end != label.data() + label.size()) return std::nullopt;
  if (label.size() > 1 && label[label[0] == '-' ? 1 : 0] == '0') return std::nullopt;
  return value;
}

bool IsAscii(std::string_view label) { return std::ranges::all_of(label, absl::ascii_isascii); }

// In Unicode's form NFC.
std::string Composed(std::string_view label) {
  if (IsAscii(label)) return std::string(label);
  utf8proc_uint8_t* text = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(label.data()),
                                 std::ssize(label), &text, UTF8PROC_COMPOSE);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(text, std::free);
  return size < 0 ? std::string(label) : std::string(text, text + size);
}

}  // namespace

std::string Labels::operator[](int32_t index) const {
  if (Array<double> key; index < spelt_)
    return valuations_->variables.Label(valuations_->Keys(index, 1, key).data());
  return index < numbered_ ? std::to_string(index) : names_[index - numbered_ - spelt_];
}

std::optional<int32_t> Labels::Find(std::string_view label) const {
  if (const auto key = spelt_ > 0 ? valuations_->variables.KeyOf(label) : std::nullopt) {
    if (const auto index = valuations_->Find(key->data())) return index;
  }
  if (const int32_t index = FindSmall(AsInteger(label).value_or(-1)); index >= 0) return index;
  auto found = index_.find(absl::string_view(label.data(), label.size()));
  if (found == index_.end() && !IsAscii(label)) found = index_.find(Composed(label));
  if (found == index_.end()) return std::nullopt;
  return found->second;
}

int32_t Labels::Intern(std::string_view label) {
  if (const auto known = Find(label)) return *known;
  if (numbered() && AsInteger(label) == numbered_) return AddNumber();
  if (const auto number = AsInteger(label);
      number >= 0 && *number < (1 << 21) + 16 * int64_t{size()}) {
    if (*number >= std::ssize(by_number_)) by_number_.resize(*number + 1, -1);
    by_number_[*number] = size();
  } else {
    index_.emplace(Composed(label), size());
  }
  names_.emplace_back(label);
  return size() - 1;
}

absl::Status Labels::Append(std::string_view label, Reason reason) {
  if (label.empty() || label.size() > kMaxLabelBytes) {
    return Error(reason, "label {} has {} bytes; it needs 1 to {}", size(), label.size(),
                 kMaxLabelBytes);
  }
  const int32_t index = size();
  if (Intern(label) != index) return Error(reason, "the label {} is given twice", Quote(label));
  return absl::OkStatus();
}

std::vector<int32_t> Labels::SortIfIntegers() {
  std::vector<int32_t> moved(size());
  std::iota(moved.begin(), moved.end(), 0);
  if (numbered() || spelt_ > 0) return moved;
  std::vector<std::pair<int64_t, int32_t>> numbers;
  for (int32_t i = 0; i < size(); ++i) {
    const auto number = i < numbered_ ? i : AsInteger(names_[i - numbered_]);
    if (!number) return moved;
    numbers.emplace_back(*number, i);
  }
  std::sort(numbers.begin(), numbers.end());
  *this = Labels();
  for (const auto& [number, old] : numbers) moved[old] = Intern(std::to_string(number));
  return moved;
}

std::string Spaces::Name(int32_t state) const { return "state " + Quote(states[state]); }

std::string Spaces::Name(int32_t state, int32_t action) const {
  return Name(state) + ", action " + Quote(actions[action]);
}

absl::StatusOr<Array<double>> PointsOfLabels(const Labels& states) {
  Array<double> numbers;
  if (const auto valuations = states.valuations()) {
    for (Array<double> key; const int32_t state : std::views::iota(0, states.size()))
      valuations->variables.AppendPoint(valuations->Keys(state, 1, key).data(), numbers);
    return numbers;
  }
  size_t dimension = 0;
  for (int32_t state = 0; state < states.size(); ++state) {
    const bool point = AppendPoint(states[state], numbers);
    if (state == 0) dimension = numbers.size();
    if (point && numbers.size() == dimension * (state + 1)) continue;
    return Error(
        kBadOption,
        "each state needs a point, and the label {} is not one like the others; label states "
        "as 3 or (2, 5), or give a table of their points",
        Quote(states[state]));
  }
  return numbers;
}

}  // namespace markval::inline model
