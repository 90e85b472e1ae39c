#include "server/core/solve/kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>

// Highway includes this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/core/solve/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace markval::kernels::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles kD;
constexpr size_t kLanes = hn::MaxLanes(kD);
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// x[index[0]], x[index[1]] and so on.
HWY_INLINE Vector Gather(const double* x, const int32_t* index) {
  const hn::Rebind<int32_t, Doubles> narrow;
  const hn::Rebind<int64_t, Doubles> wide;
  return hn::GatherIndex(kD, x, hn::PromoteTo(wide, hn::LoadU(narrow, index)));
}

HWY_INLINE double RowTimes(const int32_t* column, const double* value, size_t size,
                           const double* x) {
  double sum = 0;
  size_t i = 0;
  if (size >= 2 * kLanes) {
    Vector sums = hn::Zero(kD);
    for (; i + kLanes <= size; i += kLanes) {
      const bool adjacent = column[i + kLanes - 1] - column[i] == kLanes - 1;
      const Vector xs = adjacent ? hn::LoadU(kD, x + column[i]) : Gather(x, column + i);
      sums = hn::MulAdd(hn::LoadU(kD, value + i), xs, sums);
    }
    sum = hn::GetLane(hn::SumOfLanes(kD, sums));
  }
  for (; i < size; ++i) sum += value[i] * x[column[i]];
  return sum;
}

void MultiplyRows(const uint32_t* begin, size_t count, const int32_t* column, const double* value,
                  const double* x, double* out) {
  for (size_t i = 0; i < count; ++i) {
    out[i] = RowTimes(column + begin[i], value + begin[i], begin[i + 1] - begin[i], x);
  }
}

HWY_INLINE double PairValue(const Pairs& pairs, size_t k) {
  const size_t j = pairs.row != nullptr ? pairs.row[k] : k - pairs.first_pair[0];
  return pairs.reward[k] + pairs.gamma * pairs.future[j];
}

HWY_INLINE Vector PairValues(const Pairs& pairs, size_t k) {
  const Vector future = pairs.row != nullptr
                            ? Gather(pairs.future, reinterpret_cast<const int32_t*>(pairs.row) + k)
                            : hn::LoadU(kD, pairs.future + (k - pairs.first_pair[0]));
  return hn::MulAdd(hn::Set(kD, pairs.gamma), future, hn::LoadU(kD, pairs.reward + k));
}

void BestPairs(const Pairs& all, double slack, double* best, int32_t* choice) {
  const Pairs pairs = all;
  for (size_t state = 0; state < pairs.states; ++state) {
    const size_t first = pairs.first_pair[state];
    const size_t last = pairs.first_pair[state + 1];
    double top = first < last ? -kInfinity : 0;
    for (size_t k = first; k < last; ++k) top = std::max(top, PairValue(pairs, k));
    int32_t chosen = -1;
    for (size_t k = last; k-- > first;) {
      chosen = PairValue(pairs, k) >= top - slack ? static_cast<int32_t>(k) : chosen;
    }
    best[state] = top;
    choice[state] = chosen;
  }
}

void MeanPairs(const Pairs& all, const double* weight, double* mean) {
  const Pairs pairs = all;
  for (size_t state = 0; state < pairs.states; ++state) {
    size_t k = pairs.first_pair[state];
    const size_t last = pairs.first_pair[state + 1];
    double sum = 0;
    if (last - k >= 2 * kLanes) {
      Vector sums = hn::Zero(kD);
      for (; k + kLanes <= last; k += kLanes) {
        sums = hn::MulAdd(hn::LoadU(kD, weight + k), PairValues(pairs, k), sums);
      }
      sum = hn::GetLane(hn::SumOfLanes(kD, sums));
    }
    for (; k < last; ++k) sum += weight[k] * PairValue(pairs, k);
    mean[state] = sum;
  }
}

Change Compare(const double* before, const double* after, size_t count) {
  Vector low = hn::Set(kD, kInfinity);
  Vector high = hn::Set(kD, -kInfinity);
  Vector magnitude = hn::Zero(kD);
  const auto add = [&](Vector old, Vector now) HWY_ATTR {
    low = hn::Min(low, hn::Sub(now, old));
    high = hn::Max(high, hn::Sub(now, old));
    magnitude = hn::Max(magnitude, hn::Max(hn::Abs(old), hn::Abs(now)));
  };
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) add(hn::LoadU(kD, before + i), hn::LoadU(kD, after + i));
  for (; i < count; ++i) add(hn::Set(kD, before[i]), hn::Set(kD, after[i]));
  return {hn::GetLane(hn::MinOfLanes(kD, low)), hn::GetLane(hn::MaxOfLanes(kD, high)),
          hn::GetLane(hn::MaxOfLanes(kD, magnitude))};
}

}  // namespace markval::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace markval::kernels {

HWY_EXPORT(MultiplyRows);
HWY_EXPORT(BestPairs);
HWY_EXPORT(MeanPairs);
HWY_EXPORT(Compare);

void MultiplyRows(const uint32_t* begin, size_t count, const int32_t* column, const double* value,
                  const double* x, double* out) {
  HWY_DYNAMIC_DISPATCH(MultiplyRows)(begin, count, column, value, x, out);
}

void BestPairs(const Pairs& pairs, double slack, double* best, int32_t* choice) {
  HWY_DYNAMIC_DISPATCH(BestPairs)(pairs, slack, best, choice);
}

void MeanPairs(const Pairs& pairs, const double* weight, double* mean) {
  HWY_DYNAMIC_DISPATCH(MeanPairs)(pairs, weight, mean);
}

Change Compare(const double* before, const double* after, size_t count) {
  return HWY_DYNAMIC_DISPATCH(Compare)(before, after, count);
}

}  // namespace markval::kernels
#endif  // HWY_ONCE
