#ifndef MARKVAL_SERVER_FORMATS_TIMES_H_
#define MARKVAL_SERVER_FORMATS_TIMES_H_

#include <array>
#include <optional>
#include <string_view>

namespace markval {

// A number that grows with time, under each way of reading a date such as 03-04-05: day first,
// month first, then year first. The first two also read `1,250` as thousands and as a decimal. It
// is NaN under one that does not fit, and the same under all where the cell leaves no choice. Only
// cells of one form can be compared.
inline constexpr int kTimeReadings = 3;
using TimeReadings = std::array<double, kTimeReadings>;

// Reads a number, a numbered step such as `week 3`, a duration, a date, a month, a weekday, a
// quarter, a time of day, or a date with a time and perhaps a zone.
std::optional<TimeReadings> ParseTime(std::string_view text);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_TIMES_H_
