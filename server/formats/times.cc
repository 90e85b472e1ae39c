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

// From 1, or 0 if the word is none of these, whole or cut short.
int PlaceOf(std::string_view word, std::initializer_list<std::string_view> names) {
  const auto* const found =
      std::ranges::find_if(names, [&](std::string_view name) { return name.starts_with(word); });
  return word.size() < 3 || found == names.end() ? 0 : static_cast<int>(found - names.begin()) + 1;
}

int MonthOf(std::string_view word) {
  return PlaceOf(word, {"january", "february", "march", "april", "may", "june", "july", "august",
                        "september", "october", "november", "december"});
}

int WeekdayOf(std::string_view word) {
  return PlaceOf(word,
                 {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});
}

// The seconds in a unit of time, or 0 if the word is not one.
double UnitOf(std::string_view word) {
  constexpr std::array<double, 8> kSeconds = {0,    1,        kMinute,        kHour,
                                              kDay, 7 * kDay, 30.4375 * kDay, 365.25 * kDay};
  return kSeconds[PlaceOf(word,
                          {"seconds", "minutes", "hours", "days", "weeks", "months", "years"})];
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

TimeReadings Certain(double time) { return {time, time, time}; }

// Of one number with words, such as `3 months`, `9am` or `day -2`.
double LoneNumber(const TokenList& tokens, std::string_view text) {
  const auto* const at = std::ranges::find_if(tokens, &Token::is_number);
  const bool negative =
      at->before == '-' && (text[0] == '-' || text.find(" -") != std::string_view::npos);
  const double number = negative ? -at->number() : at->number();
  const std::string_view after = at + 1 == tokens.end() ? "" : at[1].text;
  if (after == "am" || after == "pm")
    return kHour * (std::fmod(number, 12) + (after == "pm" ? 12 : 0));
  const double unit = UnitOf(at == tokens.begin() ? after : at[-1].text);
  return unit > 0 ? unit * number : number;
}

TimeReadings DateOf(const TokenList& tokens, std::string_view text) {
  int month = 0;
  int weekday = 0;
  bool unknown_word = false;  // It could be a month in another language.
  TokenList numbers;
  for (const Token& token : tokens) {
    if (token.is_number()) {
      numbers.push_back(token);
      continue;
    }
    month = std::max(month, MonthOf(token.text));
    weekday = std::max(weekday, WeekdayOf(token.text));
    unknown_word |= token.text.size() > 2 && WeekdayOf(token.text) == 0 &&
                    UnitOf(token.text) == 0 &&
                    PlaceOf(token.text, {"quarter", "period", "step"}) == 0;
  }
  const auto n = [&](size_t i) { return numbers[i].number(); };
  const auto is_year = [&](size_t i) { return numbers[i].text.size() == 4; };
  if (numbers.empty()) return Certain(month > 0 ? month : weekday > 0 ? weekday : NAN);
  if (month > 0 && numbers.size() == 1) {
    // Spreadsheets write a month as `Jan-24`. With no year, it is a leap year.
    if (is_year(0) || numbers[0].before == '-') return Certain(SecondsTo(n(0), month, 1));
    return {SecondsTo(2000, month, n(0)), SecondsTo(n(0), month, 1), NAN};
  }
  if (month > 0 && numbers.size() == 2)
    return Certain(is_year(0) ? SecondsTo(n(0), month, n(1)) : SecondsTo(n(1), month, n(0)));
  const bool dated = numbers.size() > 1 || (n(0) >= 1900 && n(0) < 2100);
  if (month > 0 || (unknown_word && dated)) return Certain(NAN);
  if (numbers.size() == 1) return Certain(LoneNumber(tokens, text));
  if (numbers.size() == 2 && is_year(0) != is_year(1))  // A month, quarter, week or day.
    return Certain(kDay * (is_year(0) ? 400 * n(0) + n(1) : 400 * n(1) + n(0)));
  if (numbers.size() != 3) return Certain(NAN);
  if (is_year(0)) return Certain(SecondsTo(n(0), n(1), n(2)));
  const char mark = numbers[1].before;
  return {SecondsTo(n(2), n(1), n(0)), mark == '.' ? NAN : SecondsTo(n(2), n(0), n(1)),
          mark == '-' && !is_year(2) ? SecondsTo(n(0), n(1), n(2)) : NAN};
}

}  // namespace

std::optional<TimeReadings> ParseTime(std::string_view text) {
  if (const auto number = ParseNumber(text)) return Certain(*number);
  const std::string lower = absl::AsciiStrToLower({text.data(), text.size()});
  if (const auto whole = ParseNumber(absl::StrReplaceAll(lower, {{",", ""}}))) {
    const double decimal = ParseNumber(absl::StrReplaceAll(lower, {{",", "."}})).value_or(NAN);
    const bool grouped =
        lower.size() - lower.rfind(',') == 4 || lower.find('.') != std::string::npos;
    return grouped ? TimeReadings{*whole, decimal, NAN} : Certain(decimal);
  }
  TokenList tokens = Split(lower);
  if (tokens.empty()) return std::nullopt;
  const double clock = TakeClock(tokens);
  TimeReadings readings = tokens.empty() ? Certain(0) : DateOf(tokens, lower);
  // A weekday beside a clock counts days.
  const bool days =
      lower.find(':') != std::string::npos && tokens.size() == 1 && !tokens[0].is_number();
  for (double& time : readings) time = (days ? kDay * time : time) + clock;
  if (std::ranges::all_of(readings, [](double time) { return std::isnan(time); }))
    return std::nullopt;
  return readings;
}

}  // namespace markval
