#include "server/formats/times.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "server/formats/cells.h"

namespace markval {
namespace {

constexpr double kMinute = 60;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;

// A run of digits or of letters, and the character before it.
struct Token {
  bool is_number() const { return absl::ascii_isdigit(text[0]); }
  double number() const { return ParseNumber(text).value_or(NAN); }

  std::string_view text;
  char before;
};
using TokenList = absl::InlinedVector<Token, 10>;

TokenList Split(std::string_view text) {
  TokenList tokens;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    const auto alike = absl::ascii_isdigit(text[begin]) ? absl::ascii_isdigit : absl::ascii_isalpha;
    end = std::find_if_not(text.begin() + begin, text.end(), alike) - text.begin();
    if (end == begin) {
      ++end;
    } else {
      tokens.push_back({text.substr(begin, end - begin), begin > 0 ? text[begin - 1] : ' '});
    }
  }
  return tokens;
}

// From 1, or 0 if the word is not the English name of a month, whole or cut short.
int MonthOf(std::string_view word) {
  static constexpr std::array<std::string_view, 12> kMonths = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  const auto* const month =
      std::ranges::find_if(kMonths, [&](std::string_view name) { return name.starts_with(word); });
  return word.size() < 3 || month == kMonths.end() ? 0
                                                   : static_cast<int>(month - kMonths.begin()) + 1;
}

// Seconds since 1970, or NaN if there is no such day.
double SecondsTo(double year, double month, double day) {
  namespace chrono = std::chrono;
  if (!(year <= 9999 && month <= 12 && day <= 31)) return NAN;
  if (year < 100) year += year < 69 ? 2000 : 1900;  // As POSIX reads two digits.
  const chrono::year_month_day date(chrono::year(static_cast<int>(year)),
                                    chrono::month(static_cast<unsigned>(month)),
                                    chrono::day(static_cast<unsigned>(day)));
  return date.ok() ? kDay * static_cast<double>(chrono::sys_days(date).time_since_epoch().count())
                   : NAN;
}

// Takes a time of day and its zone out of the tokens, and returns its seconds after midnight.
double TakeClock(TokenList& tokens) {
  auto* const minutes = std::ranges::find(tokens, ':', &Token::before);
  if (minutes == tokens.begin() || minutes == tokens.end()) return 0;
  auto* at = minutes + 1;
  const auto next_is = [&](std::string_view marks) {
    return at != tokens.end() && at->is_number() &&
           marks.find(at->before) != std::string_view::npos;
  };
  double hour = minutes[-1].number();
  double seconds = kMinute * minutes->number();
  if (next_is(":")) seconds += at++->number();
  if (next_is(".,")) {
    seconds += at->number() / std::pow(10, at->text.size());
    ++at;
  }
  if (at != tokens.end() && (at->text == "am" || at->text == "pm"))
    hour = std::fmod(hour, 12) + (at++->text == "pm" ? 12 : 0);
  if (at != tokens.end() && (at->text == "z" || at->text == "utc" || at->text == "gmt")) ++at;
  if (next_is("+-")) {
    const double sign = at->before == '+' ? 1 : -1;
    const bool joined = at->text.size() == 4;  // As in +0530.
    const double zone = at++->number();
    seconds -= sign * (joined ? kHour * std::floor(zone / 100) + kMinute * std::fmod(zone, 100)
                              : kHour * zone);
    if (next_is(":")) seconds -= sign * kMinute * at++->number();
  }
  tokens.erase(minutes - 1, at);
  return kHour * hour + seconds;
}

TimeReadings Both(double time) { return {time, time}; }

TimeReadings DateOf(const TokenList& tokens) {
  int month = 0;
  TokenList numbers;
  for (const Token& token : tokens) {
    if (token.is_number()) numbers.push_back(token);
    month = std::max(month, MonthOf(token.text));
  }
  const auto n = [&](size_t i) { return numbers[i].number(); };
  const auto is_year = [&](size_t i) { return numbers[i].text.size() == 4; };
  if (month > 0) {
    // With no year, it is a leap year. In `Jan-24`, the number may be a day or a year.
    if (numbers.empty()) return Both(SecondsTo(2000, month, 1));
    if (numbers.size() == 1)
      return {is_year(0) ? NAN : SecondsTo(2000, month, n(0)), SecondsTo(n(0), month, 1)};
    if (numbers.size() == 2)
      return Both(is_year(0) ? SecondsTo(n(0), month, n(1)) : SecondsTo(n(1), month, n(0)));
  } else if (numbers.size() == 1) {
    return Both(n(0));
  } else if (numbers.size() == 2 && is_year(0) != is_year(1)) {  // A month, quarter, week or day.
    return Both(kDay * (is_year(0) ? 400 * n(0) + n(1) : 400 * n(1) + n(0)));
  } else if (numbers.size() == 3) {
    if (is_year(0)) return Both(SecondsTo(n(0), n(1), n(2)));
    return {SecondsTo(n(2), n(1), n(0)),
            numbers[1].before == '.' ? NAN : SecondsTo(n(2), n(0), n(1))};
  }
  return Both(NAN);
}

}  // namespace

std::optional<TimeReadings> ParseTime(std::string_view text) {
  if (const auto number = ParseNumber(text)) return Both(*number);
  const std::string lower = absl::AsciiStrToLower({text.data(), text.size()});
  if (const auto number = ParseNumber(absl::StrReplaceAll(lower, {{",", "."}})))
    return Both(*number);
  TokenList tokens = Split(lower);
  if (tokens.empty()) return std::nullopt;
  const double clock = TakeClock(tokens);
  TimeReadings readings = tokens.empty() ? Both(0) : DateOf(tokens);
  // A lone number beside a clock counts days, as in `2 days 03:00:00`.
  const bool days = lower.find(':') != std::string::npos &&
                    lower.find("day") != std::string::npos && tokens.size() == 2;
  for (double& time : readings) time = (days ? kDay * time : time) + clock;
  if (std::isnan(readings[0]) && std::isnan(readings[1])) return std::nullopt;
  return readings;
}

}  // namespace markval
