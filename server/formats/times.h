#ifndef MARKVAL_SERVER_FORMATS_TIMES_H_
#define MARKVAL_SERVER_FORMATS_TIMES_H_

#include <array>
#include <optional>
#include <string_view>

namespace markval {

// A number that grows with time, under each way of reading a date such as 03/04/2024: day first,
// then month first. It is NaN under one that does not fit, and the same under both where the cell
// leaves no choice. Only cells of one form can be compared.
using TimeReadings = std::array<double, 2>;

// Reads a number, a numbered step such as `week 3`, a date, a month, a quarter, a time of day, or a
// date with a time and perhaps a zone.
std::optional<TimeReadings> ParseTime(std::string_view text);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_TIMES_H_
