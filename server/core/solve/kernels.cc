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

// Asks for what comes well after `entry`. Beside scattered reads, hardware does so too late.
template <typename T>
HWY_INLINE void Prefetch(const T* entry, size_t ahead = 256) {
  // That may lie past the array, which may be null, so it is reckoned as a number.
  const uintptr_t place = reinterpret_cast<uintptr_t>(entry) + ahead * sizeof(T);
  __builtin_prefetch(reinterpret_cast<void*>(place), 0, 0);  // NOLINT(performance-no-int-to-ptr)
}

// x[index[0]], x[index[1]] and so on. Runs of neighbours are common, and far cheaper to load.
HWY_INLINE Vector Gather(const double* x, const int32_t* index) {
  const hn::Rebind<int32_t, Doubles> narrow;
  const hn::Rebind<int64_t, Doubles> wide;
  const auto indices = hn::LoadU(narrow, index);
  const auto run = hn::Add(hn::Set(narrow, index[0]), hn::Iota(narrow, 0));
  if (hn::AllTrue(narrow, hn::Eq(indices, run))) return hn::LoadU(kD, x + index[0]);
  return hn::GatherIndex(kD, x, hn::PromoteTo(wide, indices));
}

HWY_INLINE double RowTimes(const int32_t* column, const double* value, size_t size,
                           const double* x) {
  double sum = 0;
  size_t i = 0;
  if (size >= 2 * kLanes) {
    Vector sums = hn::Zero(kD);
    for (; i + kLanes <= size; i += kLanes) {
      Prefetch(column + i);
      Prefetch(value + i);
      sums = hn::MulAdd(hn::LoadU(kD, value + i), Gather(x, column + i), sums);
    }
    sum = hn::GetLane(hn::SumOfLanes(kD, sums));
  }
  for (; i < size; ++i) sum += value[i] * x[column[i]];
  return sum;
}

void MultiplyRows(const uint32_t* begin, const uint32_t* row, size_t count, const int32_t* column,
                  const double* value, const double* x, double* out) {
  for (size_t i = 0; i < count; ++i) {
    const uint32_t* const ends = begin + (row != nullptr ? row[i] : i);
    Prefetch(column + ends[0]);
    Prefetch(value + ends[0]);
    Prefetch(value + ends[0], 264);
    out[i] = RowTimes(column + ends[0], value + ends[0], ends[1] - ends[0], x);
  }
}

HWY_INLINE double Future(const Pairs& pairs, size_t k) {
  return pairs.future[pairs.row != nullptr ? pairs.row[k] : k - pairs.first_pair[0]];
}

HWY_INLINE Vector Futures(const Pairs& pairs, size_t k) {
  if (pairs.row == nullptr) return hn::LoadU(kD, pairs.future + (k - pairs.first_pair[0]));
  Prefetch(pairs.row + k);
  return Gather(pairs.future, reinterpret_cast<const int32_t*>(pairs.row) + k);
}

HWY_INLINE Vector PairValues(const Pairs& pairs, const double* reward, size_t k) {
  Prefetch(reward + k);
  return hn::MulAdd(hn::Set(kD, pairs.gamma), Futures(pairs, k), hn::LoadU(kD, reward + k));
}

// For a state with at least a vector of pairs. The last vector overlaps the one before.
HWY_INLINE void BestOfMany(const Pairs& pairs, const double* reward, size_t first, size_t last,
                           double slack, double& best, int32_t& choice) {
  Vector tops = PairValues(pairs, reward, last - kLanes);
  for (size_t k = first; k + kLanes < last; k += kLanes)
    tops = hn::Max(tops, PairValues(pairs, reward, k));
  best = hn::GetLane(hn::MaxOfLanes(kD, tops));
  choice = static_cast<int32_t>(first);
  for (size_t next = first; next < last; next += kLanes) {
    const size_t k = std::min(next, last - kLanes);
    const intptr_t lane =
        hn::FindFirstTrue(kD, hn::Ge(PairValues(pairs, reward, k), hn::Set(kD, best - slack)));
    if (lane >= 0) {
      choice = static_cast<int32_t>(k + lane);
      return;
    }
  }
}

void BestPairs(const Pairs& all, const double* reward, double slack, double* best,
               int32_t* choice) {
  const Pairs pairs = all;
  for (size_t state = 0; state < pairs.states; ++state) {
    const size_t first = pairs.first_pair[state];
    const size_t last = pairs.first_pair[state + 1];
    if (last - first >= std::max<size_t>(kLanes, 8)) {
      BestOfMany(pairs, reward, first, last, slack, best[state], choice[state]);
      continue;
    }
    Prefetch(reward + first);
    double top = first < last ? -kInfinity : 0;
    int32_t chosen = first < last ? static_cast<int32_t>(first) : -1;
    // Going down, a pair that ties with the best so far takes its place.
    for (size_t k = last; k-- > first;) {
      const double value = reward[k] + pairs.gamma * Future(pairs, k);
      const int32_t ties = -static_cast<int32_t>(value >= top - slack);
      chosen ^= (chosen ^ static_cast<int32_t>(k)) & ties;
      top = std::max(top, value);
    }
    best[state] = top;
    choice[state] = chosen;
  }
}

void MeanPairs(const Pairs& all, const double* weight, const double* reward, double* mean) {
  const Pairs pairs = all;
  for (size_t state = 0; state < pairs.states; ++state) {
    size_t k = pairs.first_pair[state];
    const size_t last = pairs.first_pair[state + 1];
    const auto count = static_cast<int32_t>(last - k);
    double sum = 0;
    if (last - k >= 2 * kLanes) {
      Vector sums = hn::Zero(kD);
      for (; k + kLanes <= last; k += kLanes) {
        const Vector weights = weight != nullptr ? hn::LoadU(kD, weight + k) : hn::Set(kD, 1);
        sums = hn::MulAdd(weights, Futures(pairs, k), sums);
      }
      sum = hn::GetLane(hn::SumOfLanes(kD, sums));
    }
    for (; k < last; ++k) sum += (weight != nullptr ? weight[k] : 1) * Future(pairs, k);
    Prefetch(reward + state);
    mean[state] =
        reward[state] + pairs.gamma * (weight != nullptr ? sum : sum / std::max(count, 1));
  }
}

Change Compare(const double* before, const double* after, size_t count) {
  Vector low = hn::Set(kD, kInfinity);
  Vector high = hn::Set(kD, -kInfinity);
  Vector magnitude = hn::Zero(kD);
  Vector total = hn::Zero(kD);  // Keeps a NaN, which Min and Max may drop.
  const auto add = [&](Vector old, Vector now) HWY_ATTR {
    total = hn::Add(total, hn::Sub(now, old));
    low = hn::Min(low, hn::Sub(now, old));
    high = hn::Max(high, hn::Sub(now, old));
    magnitude = hn::Max(magnitude, hn::Max(hn::Abs(old), hn::Abs(now)));
  };
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) add(hn::LoadU(kD, before + i), hn::LoadU(kD, after + i));
  for (; i < count; ++i) add(hn::Set(kD, before[i]), hn::Set(kD, after[i]));
  if (!std::isfinite(hn::GetLane(hn::SumOfLanes(kD, total)))) return {-kInfinity, kInfinity, 0};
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

void MultiplyRows(const uint32_t* begin, const uint32_t* row, size_t count, const int32_t* column,
                  const double* value, const double* x, double* out) {
  HWY_DYNAMIC_DISPATCH(MultiplyRows)(begin, row, count, column, value, x, out);
}

void BestPairs(const Pairs& pairs, const double* reward, double slack, double* best,
               int32_t* choice) {
  HWY_DYNAMIC_DISPATCH(BestPairs)(pairs, reward, slack, best, choice);
}

void MeanPairs(const Pairs& pairs, const double* weight, const double* reward, double* mean) {
  HWY_DYNAMIC_DISPATCH(MeanPairs)(pairs, weight, reward, mean);
}

Change Compare(const double* before, const double* after, size_t count) {
  return HWY_DYNAMIC_DISPATCH(Compare)(before, after, count);
}

}  // namespace markval::kernels
#endif  // HWY_ONCE
