#ifndef MARKVAL_SERVER_CORE_LEARN_MARGINS_H_
#define MARKVAL_SERVER_CORE_LEARN_MARGINS_H_

#include <algorithm>
#include <cmath>

#include "server/core/learn/range.h"

namespace markval::learn {

// The error of an estimate, as a sum of independent terms with means of 0, one for each sample.
//
// Each end of its 95% interval adds one imagined sample, the most extreme that is thought possible,
// and is then a quantile of the gamma law with the sum's variance and skew. This follows Fay and
// Feuer's (1997) interval for a weighted sum of rare counts. It covers where the normal interval
// fails, as when a loss has been seen seldom or never, and tends to that one as the data grows.
struct Margins {
  void Add(double term, double count) {
    variance += count * term * term;
    third += count * term * term * term;
  }
  // Takes note of the terms that one more sample could have.
  void Imagine(Range term) {
    extremes.Include(term.low);
    extremes.Include(term.high);
  }

  // How far the truth may be below the estimate, as a negative number, and above it. The variance
  // rests on so many degrees of `freedom`.
  Range Around(double freedom) const {
    if (!(freedom > 0) || !std::isfinite(variance)) return Range::Unbounded();
    return {-Reach(-extremes.low, -third, freedom), Reach(extremes.high, third, freedom)};
  }

  double variance = 0;
  double third = 0;
  Range extremes = {0, 0};

 private:
  double Reach(double extreme, double cubes, double freedom) const {
    constexpr double kNormal = 1.959964;
    const double deviation = std::sqrt(variance + extreme * extreme);
    if (deviation == 0 || std::isinf(deviation)) return deviation;
    // A gamma law's third cumulant is twice that of the counts that it is about. The short side of
    // a skewed law is given no less than a normal one.
    const double cumulant =
        2 * (cubes / deviation / deviation / deviation + std::pow(extreme / deviation, 3));
    const double skew = std::isnan(cumulant) ? 2 : std::clamp(cumulant, 1e-6, 2.0);
    // Wilson and Hilferty's (1931) quantile, and what Student's t adds to a normal one.
    const double quantile = 2 / skew * (std::pow(1 + skew * kNormal / 6 - skew * skew / 36, 3) - 1);
    const double inverse = 1 / std::max(freedom, 1.0);
    const double student = inverse * (2.4 + inverse * (3 + inverse * 5.35));
    return extreme + quantile * deviation + student * std::sqrt(variance);
  }
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_MARGINS_H_
