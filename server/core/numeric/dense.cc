#include "server/core/numeric/dense.h"

#include <array>

// Highway includes this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/core/numeric/dense.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace markval::numeric::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

void AddMultiple(double factor, const double* HWY_RESTRICT from, size_t count,
                 double* HWY_RESTRICT to) {
  const hn::CappedTag<double, 4> d;  // Many rows are short.
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d))
    hn::StoreU(hn::MulAdd(hn::Set(d, factor), hn::LoadU(d, from + i), hn::LoadU(d, to + i)), d,
               to + i);
  for (; i < count; ++i) to[i] += factor * from[i];
}

bool AllBelow(const int32_t* entries, size_t count, int32_t end) {
  const hn::ScalableTag<uint32_t> d;  // Negative entries are then the largest.
  const auto* const all = reinterpret_cast<const uint32_t*>(entries);
  auto tops = hn::Zero(d);
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) tops = hn::Max(tops, hn::LoadU(d, all + i));
  uint32_t top = hn::GetLane(hn::MaxOfLanes(d, tops));
  for (; i < count; ++i) top = HWY_MAX(top, all[i]);
  return count == 0 || top < static_cast<uint32_t>(end);
}

bool AllWithin(const double* entries, size_t count, const double* low, const double* high,
               size_t period) {
  constexpr size_t kBlock = 24;  // A multiple of the usual periods, and of the lanes.
  const hn::CappedTag<double, 8> d;
  bool within = true;
  size_t at = 0;
  if (kBlock % period == 0 && count >= 4 * kBlock) {
    std::array<double, kBlock> lows, highs;
    for (size_t k = 0, j = 0; k < kBlock; ++k, j = j + 1 == period ? 0 : j + 1) {
      lows[k] = low[j];
      highs[k] = high[j];
    }
    auto inside = hn::FirstN(d, hn::Lanes(d));
    for (; at + kBlock <= count; at += kBlock) {
      for (size_t k = 0; k < kBlock; k += hn::Lanes(d)) {
        const auto x = hn::LoadU(d, entries + at + k);
        inside = hn::And(
            inside, hn::And(hn::Ge(x, hn::LoadU(d, &lows[k])), hn::Le(x, hn::LoadU(d, &highs[k]))));
      }
    }
    within = hn::AllTrue(d, inside);
  }
  for (; at < count; at += period) {
    for (size_t j = 0; j < period; ++j)
      within &= (entries[at + j] >= low[j]) & (entries[at + j] <= high[j]);
  }
  return within;
}

}  // namespace markval::numeric::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace markval::numeric {

HWY_EXPORT(AddMultiple);
HWY_EXPORT(AllBelow);
HWY_EXPORT(AllWithin);

void AddMultiple(double factor, const double* from, size_t count, double* to) {
  HWY_DYNAMIC_DISPATCH(AddMultiple)(factor, from, count, to);
}

bool AllBelow(const int32_t* entries, size_t count, int32_t end) {
  return HWY_DYNAMIC_DISPATCH(AllBelow)(entries, count, end);
}

bool AllWithin(const double* entries, size_t count, const double* low, const double* high,
               size_t period) {
  return HWY_DYNAMIC_DISPATCH(AllWithin)(entries, count, low, high, period);
}

}  // namespace markval::numeric
#endif  // HWY_ONCE
