#ifndef MARKVAL_SERVER_CORE_LEARN_RANGE_H_
#define MARKVAL_SERVER_CORE_LEARN_RANGE_H_

#include <algorithm>
#include <cmath>

namespace markval::learn {

// The numbers from `low` to `high`.
struct Range {
  static Range Empty() { return {HUGE_VAL, -HUGE_VAL}; }
  static Range Unbounded() { return {-HUGE_VAL, HUGE_VAL}; }

  bool empty() const { return low > high; }
  double Clamp(double x) const { return std::clamp(x, low, high); }
  Range Clamp(Range other) const { return {Clamp(other.low), Clamp(other.high)}; }
  // With each number multiplied by a factor. No end is NaN.
  Range Times(double factor) const {
    if (factor == 0) return {0, 0};
    return factor > 0 ? Range{factor * low, factor * high} : Range{factor * high, factor * low};
  }
  // Of the sums of a number from each.
  Range operator+(Range other) const { return {low + other.low, high + other.high}; }
  Range operator+(double shift) const { return {low + shift, high + shift}; }

  void Include(double x) {
    low = x < low ? x : low;
    high = x > high ? x : high;
  }

  double low;
  double high;
};

// What can be earned from any state on, where each step pays within `rewards` and may be the last.
inline Range ReturnsOf(Range rewards, double gamma) {
  const auto for_ever = [&](double reward) { return reward == 0 ? 0 : reward / (1 - gamma); };
  return {std::min(rewards.low, for_ever(rewards.low)),
          std::max(rewards.high, for_ever(rewards.high))};
}

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_RANGE_H_
