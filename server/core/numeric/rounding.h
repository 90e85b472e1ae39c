#ifndef MARKVAL_SERVER_CORE_NUMERIC_ROUNDING_H_
#define MARKVAL_SERVER_CORE_NUMERIC_ROUNDING_H_

#include <limits>

namespace markval::numeric {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The largest relative error of one operation in double precision.
inline constexpr double kUnitRoundoff = std::numeric_limits<double>::epsilon() / 2;
// Multiplying a bound by this covers the rounding of the few operations that gave it.
inline constexpr double kOutward = 1 + 8 * kUnitRoundoff;

// The error of a row's product with a vector, relative to the vector's largest entry, where the row
// has so many terms and should sum to 1. A stored entry is within (terms + 4) roundings of the
// exactly normalised one, the product adds as many again, and a few more steps may follow.
inline double RelativeRounding(double terms) { return (2 * terms + 12) * kUnitRoundoff; }

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_ROUNDING_H_
