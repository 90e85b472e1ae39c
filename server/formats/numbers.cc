#include "server/formats/numbers.h"

#include <utf8proc.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "server/formats/cells.h"

namespace markval {
namespace {

constexpr char kDigits[] = "0123456789";

// A number's digits and marks, and what stands around them.
struct Amount {
  std::string digits;
  bool negative = false;
  std::string currency;
};

// A sign such as `$`, perhaps after its country as in `US$`, or a common code.
bool IsCurrency(std::string_view text) {
  static constexpr std::array<std::string_view, 18> kCodes = {
      "USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "NZD", "CNY",
      "INR", "BRL", "SEK", "NOK", "DKK", "PLN", "kr",  "zł",  "Kč"};
  if (std::ranges::count(kCodes, text) > 0) return true;
  for (int i = 0; i < 2 && !text.empty() && absl::ascii_isupper(text[0]); ++i)
    text.remove_prefix(1);
  utf8proc_int32_t sign = 0;
  return !text.empty() &&
         utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                          &sign) == std::ssize(text) &&
         utf8proc_category(sign) == UTF8PROC_CATEGORY_SC;
}

std::optional<Amount> AmountOf(std::string_view cell) {
  std::string text(cell);
  if (!std::ranges::all_of(text, absl::ascii_isascii)) {
    absl::StrReplaceAll({{"\u2212", "-"},
                         {"\u2013", "-"},
                         {"\u00A0", " "},
                         {"\u202F", " "},
                         {"\u2009", " "},
                         {"\u2019", "'"}},
                        &text);
  }
  size_t begin = std::min(text.find_first_of(kDigits), text.size());
  size_t end = std::max(begin, text.find_last_of(kDigits) + 1);
  if (begin > 0 && begin < end && (text[begin - 1] == '.' || text[begin - 1] == ',')) --begin;
  if (end < text.size() && text[end] == '.') ++end;
  Amount amount{text.substr(begin, end - begin)};
  std::string before = text.substr(0, begin);
  std::string after = text.substr(end);
  const auto remove = [&](char c) { return std::erase(before, c) + std::erase(after, c); };
  remove(' ');
  const size_t brackets = std::erase(before, '(');
  const size_t minuses = remove('-');
  if (brackets != std::erase(after, ')') || brackets + minuses + std::erase(before, '+') > 1)
    return std::nullopt;
  amount.negative = brackets + minuses > 0;
  amount.currency = before + after;
  if (!amount.currency.empty() && !IsCurrency(amount.currency)) return std::nullopt;
  if (amount.digits.empty() && minuses == 1 && !amount.currency.empty())
    return Amount{"0", false, amount.currency};  // As accounts write zero.
  return amount;
}

// Groups of three digits, or of two before the last three, as in India.
bool AreThousands(const std::vector<std::string>& groups) {
  const size_t width = groups.size() > 2 ? groups[1].size() : 3;
  return (width == 2 || width == 3) && groups.back().size() == 3 && !groups[0].empty() &&
         groups[0].size() <= width && groups[0][0] != '0' &&
         std::all_of(groups.begin() + 1, groups.end() - 1,
                     [&](const std::string& group) { return group.size() == width; });
}

std::optional<double> ValueOf(const Amount& amount, char decimal) {
  std::string digits = amount.digits;
  const size_t point = std::min(digits.find(decimal), digits.size());
  if (point < digits.size()) digits[point] = '.';
  if (const size_t mark = digits.find_first_of(".,' "); mark < point) {
    const std::vector<std::string> groups = absl::StrSplit(digits.substr(0, point), digits[mark]);
    const std::string whole = absl::StrJoin(groups, "");
    if (!AreThousands(groups) || whole.find_first_not_of(kDigits) != std::string::npos)
      return std::nullopt;
    digits.replace(0, point, whole);
  }
  const std::optional<double> value = ParseNumber(digits);
  return value && amount.negative ? 0 - *value : value;
}

}  // namespace

void NumberReader::NoteProof(const Readings& readings, std::string_view text, int64_t line) {
  if (readings[kPoint].has_value() == readings[kComma].has_value()) return;
  proofs_[readings[kPoint] ? kPoint : kComma].Note(line, text);
  takes_points_ |= readings[kPoint].has_value();
}

void NumberReader::Preview(std::string_view text, int64_t line) {
  if (takes_points_ || text.find_first_of(".,") == std::string_view::npos) return;
  if (const auto amount = AmountOf(text))
    NoteProof({ValueOf(*amount, '.'), ValueOf(*amount, ',')}, text, line);
}

std::optional<double> NumberReader::Read(std::string_view text, int64_t line, bool may_be_money) {
  if (takes_points_ || text.find('.') == std::string_view::npos) {
    if (const auto plain = ParseNumber(text)) return plain;
  }
  const std::optional<Amount> amount = AmountOf(text);
  if (!amount || (!may_be_money && !amount->currency.empty())) return std::nullopt;
  const std::string& currency = amount->currency;
  if (!currency.empty() && currency != currencies_[0].text)
    currencies_[currencies_[0].line == 0 ? 0 : 1].Note(line, currency);
  const Readings readings = {ValueOf(*amount, '.'), ValueOf(*amount, ',')};
  NoteProof(readings, text, line);
  if (!readings[kPoint]) return readings[kComma];
  if (!readings[kComma] || readings[kPoint] == readings[kComma]) return readings[kPoint];

  const Mark mark = proofs_[kPoint].line != 0   ? kPoint
                    : proofs_[kComma].line != 0 ? kComma
                                                : usual_;
  guesses_[mark].Note(line, text);
  // A bare number may have three decimals. Money seldom has, and these signs go with a point.
  const bool decimal = amount->digits.find(mark == kPoint ? '.' : ',') != std::string::npos;
  const bool likely =
      currency.empty()
          ? decimal
          : !decimal && mark == kPoint && (currency == "$" || currency == "£" || currency == "¥");
  if (!likely) unproven_.Note(line, text);
  takes_points_ |= likely && decimal && mark == kPoint;
  return readings[mark];
}

absl::Status NumberReader::Finish() const {
  if (currencies_[1].line != 0) {
    return Error(kBadFile, "line {} is in {} and line {} in {}; convert them to one currency",
                 currencies_[0].line, Quote(currencies_[0].text), currencies_[1].line,
                 Quote(currencies_[1].text));
  }
  const auto first_with = [&](Mark mark) {
    return proofs_[mark].line != 0 ? proofs_[mark] : guesses_[mark];
  };
  const Example point = first_with(kPoint);
  const Example comma = first_with(kComma);
  if (point.line != 0 && comma.line != 0) {
    return Error(kBadFile,
                 "line {} has {} and line {} has {}; use one decimal mark, and none for thousands",
                 point.line, Quote(point.text), comma.line, Quote(comma.text));
  }
  if (unproven_.line == 0 || proofs_[kPoint].line + proofs_[kComma].line != 0)
    return absl::OkStatus();
  return Error(kBadFile,
               "line {}: the mark in {} may be a decimal mark or may part thousands, and no other "
               "number shows which; leave it out if it parts thousands, and else add a 0 to the "
               "decimals",
               unproven_.line, Quote(unproven_.text));
}

}  // namespace markval
