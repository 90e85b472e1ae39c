#include "server/core/numeric/kernels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "server/core/numeric/prefetch.h"

// Highway includes this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/core/numeric/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace markval::numeric::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles kD;
constexpr size_t kLanes = hn::MaxLanes(kD);
constexpr double kInfinity = std::numeric_limits<double>::infinity();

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

struct Product {
  const uint32_t* begin;
  const uint32_t* row;
  size_t count;
  const int32_t* column;
  const double* value;
  const double* x;
  double* out;
};

// Where row i begins and ends. A listed row may be anywhere, so this asks for a later one.
template <bool kListed>
HWY_INLINE const uint32_t* Ends(const Product& p, size_t i) {
  return p.begin + (kListed ? p.row[i] : i);
}
template <bool kListed>
HWY_INLINE void FetchAhead(const Product& p, size_t i, size_t width) {
  constexpr size_t kRowsAhead = 24;
  constexpr size_t kEntriesAhead = 256;
  const size_t first = kListed ? Ends<true>(p, std::min(i + kRowsAhead, p.count - 1))[0]
                               : Ends<false>(p, i)[0] + kEntriesAhead;
  Prefetch(p.column, first);
  Prefetch(p.value, first);
  if (width > 8) Prefetch(p.value, first + 8);
  if (kListed && width > 4) Prefetch(p.column, first + width - 1);
  if (kListed && width > 4) Prefetch(p.value, first + width - 1);
}

// Multiplies row i, which has `kWidth` entries, and those after it that have as many. Returns the
// first row left. With the width fixed, a short row takes no loop.
template <bool kListed, uint32_t kWidth>
HWY_INLINE size_t MultiplyRun(const Product& p, size_t i) {
  do {
    const size_t first = Ends<kListed>(p, i)[0];
    if (kWidth > 3) FetchAhead<kListed>(p, i, kWidth);
    double sum = p.value[first] * p.x[p.column[first]];
    for (size_t k = 1; k < kWidth; ++k) sum += p.value[first + k] * p.x[p.column[first + k]];
    p.out[i++] = sum;
  } while (i < p.count && Ends<kListed>(p, i)[1] - Ends<kListed>(p, i)[0] == kWidth);
  return i;
}

template <bool kListed, uint32_t... kLess>
void MultiplyRuns(const Product p, std::integer_sequence<uint32_t, kLess...> /*widths less 1*/) {
  for (size_t i = 0; i < p.count;) {
    const uint32_t first = Ends<kListed>(p, i)[0];
    const uint32_t width = Ends<kListed>(p, i)[1] - first;
    const bool narrow =
        ((width == kLess + 1 && (i = MultiplyRun<kListed, kLess + 1>(p, i), true)) || ...);
    if (narrow) continue;
    FetchAhead<kListed>(p, i, std::min(width, 20U));
    p.out[i++] = RowTimes(p.column + first, p.value + first, width, p.x);
  }
}

void MultiplyRows(const uint32_t* begin, const uint32_t* row, size_t count, const int32_t* column,
                  const double* value, const double* x, double* out) {
  constexpr auto kWidths = std::make_integer_sequence<uint32_t, 16>();
  const Product product{begin, row, count, column, value, x, out};
  row == nullptr ? MultiplyRuns<false>(product, kWidths) : MultiplyRuns<true>(product, kWidths);
}

// Multiplies one row by `kCount` shifts of x, and so reads it once.
template <size_t kCount>
HWY_INLINE void MultiplyShifts(const int32_t* column, const double* value, size_t size,
                               const int32_t* shift, const double* x, double* out) {
  std::array<const double*, kCount> shifted;
  std::array<double, kCount> sum{};
  for (size_t k = 0; k < kCount; ++k) shifted[k] = x + shift[k];
  for (size_t e = 0; e < size; ++e) {
    for (size_t k = 0; k < kCount; ++k) sum[k] += value[e] * shifted[k][column[e]];
  }
  for (size_t k = 0; k < kCount; ++k) out[k] = sum[k];
}

template <size_t... kLess>
void MultiplyShifted(const Product p, const int32_t* shift,
                     std::index_sequence<kLess...> /*counts less 1*/) {
  for (size_t i = 0, count = 0; i < p.count; i += count) {
    const uint32_t row = p.row[i];
    count = 1;
    while (count < sizeof...(kLess) && i + count < p.count && p.row[i + count] == row) ++count;
    const uint32_t first = p.begin[row];
    const size_t size = p.begin[row + 1] - first;
    static_cast<void>(
        ((count == kLess + 1 && (MultiplyShifts<kLess + 1>(p.column + first, p.value + first, size,
                                                           shift + i, p.x, p.out + i),
                                 true)) ||
         ...));
  }
}

void MultiplyShiftedRows(const uint32_t* begin, const uint32_t* row, const int32_t* shift,
                         size_t count, const int32_t* column, const double* value, const double* x,
                         double* out) {
  MultiplyShifted({begin, row, count, column, value, x, out}, shift, std::make_index_sequence<8>());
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
  constexpr size_t kBlock = 8 * kLanes;
  size_t from = first;  // No pair before this is within `slack` of the best.
  best = -kInfinity;
  for (size_t block = first; block < last; block += kBlock) {
    const size_t end = std::min(block + kBlock, last);
    Vector tops = PairValues(pairs, reward, end - kLanes);
    for (size_t k = block; k + kLanes < end; k += kLanes)
      tops = hn::Max(tops, PairValues(pairs, reward, k));
    const double top = hn::GetLane(hn::MaxOfLanes(kD, tops));
    from = top - slack > best ? block : from;
    best = std::max(top, best);
  }
  choice = static_cast<int32_t>(first);
  for (size_t next = from; next < last; next += kLanes) {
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

void MeanPairs(const Pairs& all, const double* weight, double* mean) {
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
    mean[state] = weight != nullptr ? sum : sum / std::max(count, 1);
  }
}

Change Compare(const double* before, const double* after, size_t count, double centre) {
  const auto over = [&](auto d, size_t begin, size_t end) HWY_ATTR {
    auto low = hn::Set(d, kInfinity);
    auto high = hn::Set(d, -kInfinity);
    auto magnitude = hn::Zero(d);
    auto sum = magnitude;  // Keeps a NaN, which Min and Max may drop.
    auto mass = magnitude;
    for (size_t i = begin; i < end; i += hn::Lanes(d)) {
      const auto old = before != nullptr ? hn::LoadU(d, before + i) : hn::Zero(d);
      const auto now = hn::LoadU(d, after + i);
      const auto difference = hn::Sub(now, old);
      low = hn::Min(low, difference);
      high = hn::Max(high, difference);
      magnitude = hn::Max(magnitude, hn::Max(hn::Abs(old), hn::Abs(now)));
      sum = hn::Add(sum, difference);
      mass = hn::Add(mass, hn::Abs(hn::Sub(difference, hn::Set(d, centre))));
    }
    return Change{hn::GetLane(hn::MinOfLanes(d, low)), hn::GetLane(hn::MaxOfLanes(d, high)),
                  hn::GetLane(hn::MaxOfLanes(d, magnitude)), hn::GetLane(hn::SumOfLanes(d, sum)),
                  hn::GetLane(hn::SumOfLanes(d, mass))};
  };
  const size_t whole = count / kLanes * kLanes;
  const Change most = over(kD, 0, whole);
  const Change rest = over(hn::CappedTag<double, 1>(), whole, count);
  if (!std::isfinite(most.sum + rest.sum)) return {-kInfinity, kInfinity, 0, 0, kInfinity};
  return {HWY_MIN(most.low, rest.low), HWY_MAX(most.high, rest.high),
          HWY_MAX(most.magnitude, rest.magnitude), most.sum + rest.sum, most.mass + rest.mass};
}

// Measure, where `entries(d, i)` gives the entries of a from i on, as a vector of type d.
template <typename Entries>
HWY_INLINE Sums MeasureOf(const Entries& entries, const double* b, size_t count) {
  const auto over = [&](auto d, size_t begin, size_t end) HWY_ATTR {
    auto cross = hn::Zero(d);
    auto square = cross;
    auto largest = cross;
    auto mass = cross;
    for (size_t i = begin; i < end; i += hn::Lanes(d)) {
      const auto a = entries(d, i);
      cross = hn::MulAdd(a, hn::LoadU(d, b + i), cross);
      square = hn::MulAdd(a, a, square);
      largest = hn::Max(largest, hn::Abs(a));
      mass = hn::Add(mass, hn::Abs(a));
    }
    return Sums{hn::GetLane(hn::SumOfLanes(d, cross)), hn::GetLane(hn::SumOfLanes(d, square)),
                hn::GetLane(hn::MaxOfLanes(d, largest)), hn::GetLane(hn::SumOfLanes(d, mass))};
  };
  const size_t whole = count / kLanes * kLanes;
  const Sums most = over(kD, 0, whole);
  const Sums rest = over(hn::CappedTag<double, 1>(), whole, count);
  return {most.cross + rest.cross, most.square + rest.square, HWY_MAX(most.largest, rest.largest),
          most.mass + rest.mass};
}

Sums Measure(const double* a, const double* b, size_t count) {
  return MeasureOf([=](auto d, size_t i) HWY_ATTR { return hn::LoadU(d, a + i); }, b, count);
}

Sums Advance(double length, const double* step, const double* product, const double* b, double* x,
             double* r, size_t count) {
  const auto advance = [=](auto d, size_t i) HWY_ATTR {
    const auto by = hn::Set(d, length);
    hn::StoreU(hn::MulAdd(by, hn::LoadU(d, step + i), hn::LoadU(d, x + i)), d, x + i);
    const auto rest = hn::NegMulAdd(by, hn::LoadU(d, product + i), hn::LoadU(d, r + i));
    hn::StoreU(rest, d, r + i);
    return rest;
  };
  return MeasureOf(advance, b, count);
}

}  // namespace markval::numeric::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace markval::numeric {

HWY_EXPORT(MultiplyRows);
HWY_EXPORT(MultiplyShiftedRows);
HWY_EXPORT(BestPairs);
HWY_EXPORT(MeanPairs);
HWY_EXPORT(Compare);
HWY_EXPORT(Measure);
HWY_EXPORT(Advance);

Sums Measure(const double* a, const double* b, size_t count) {
  return HWY_DYNAMIC_DISPATCH(Measure)(a, b, count);
}

Sums Advance(double length, const double* step, const double* product, const double* b, double* x,
             double* r, size_t count) {
  return HWY_DYNAMIC_DISPATCH(Advance)(length, step, product, b, x, r, count);
}

void MultiplyRows(const uint32_t* begin, const uint32_t* row, size_t count, const int32_t* column,
                  const double* value, const double* x, double* out) {
  HWY_DYNAMIC_DISPATCH(MultiplyRows)(begin, row, count, column, value, x, out);
}

void MultiplyShiftedRows(const uint32_t* begin, const uint32_t* row, const int32_t* shift,
                         size_t count, const int32_t* column, const double* value, const double* x,
                         double* out) {
  HWY_DYNAMIC_DISPATCH(MultiplyShiftedRows)(begin, row, shift, count, column, value, x, out);
}

void BestPairs(const Pairs& pairs, const double* reward, double slack, double* best,
               int32_t* choice) {
  HWY_DYNAMIC_DISPATCH(BestPairs)(pairs, reward, slack, best, choice);
}

void MeanPairs(const Pairs& pairs, const double* weight, double* mean) {
  HWY_DYNAMIC_DISPATCH(MeanPairs)(pairs, weight, mean);
}

Change Compare(const double* before, const double* after, size_t count, double centre) {
  return HWY_DYNAMIC_DISPATCH(Compare)(before, after, count, centre);
}

}  // namespace markval::numeric
#endif  // HWY_ONCE
