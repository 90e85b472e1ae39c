#include "server/core/pomdp/vector_table.h"

#include <algorithm>
#include <array>
#include <cmath>

// Highway includes this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/core/pomdp/vector_table.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace markval::pomdp::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

VectorTable::Best Scan(const double* blocks, size_t states, size_t first, size_t end,
                       const Belief& belief) {
  constexpr size_t kBlock = VectorTable::kBlock;
  constexpr hn::CappedTag<double, kBlock / 4> kD;  // So that four sums are under way at once.
  constexpr size_t kLanes = hn::MaxLanes(kD);
  const size_t size = belief.size();
  const int32_t* const state = belief.state.data();
  const double* const chance = belief.chance.data();
  VectorTable::Best best{-1, -HUGE_VAL};
  for (size_t at = first / kBlock * kBlock; at < end; at += kBlock) {
    const double* const block = blocks + at * states;
    hn::Vec<decltype(kD)> sums[kBlock / kLanes];
    for (auto& sum : sums) sum = hn::Zero(kD);
    for (size_t k = 0; k < size; ++k) {
#pragma GCC unroll 16
      for (size_t j = 0; j < kBlock / kLanes; ++j) {
        const auto entries = hn::LoadU(kD, block + state[k] * kBlock + j * kLanes);
        sums[j] = hn::MulAdd(hn::Set(kD, chance[k]), entries, sums[j]);
      }
    }
    auto top = sums[0];
    for (const auto& sum : sums) top = hn::Max(top, sum);
    if (hn::AllFalse(kD, hn::Gt(top, hn::Set(kD, best.value)))) continue;
    std::array<double, kBlock> values;
    for (size_t j = 0; j < kBlock / kLanes; ++j) hn::StoreU(sums[j], kD, &values[j * kLanes]);
    for (size_t i = std::max(at, first); i < std::min(at + kBlock, end); ++i) {
      if (values[i - at] > best.value) best = {static_cast<int32_t>(i), values[i - at]};
    }
  }
  return best;
}

}  // namespace markval::pomdp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace markval::pomdp {

HWY_EXPORT(Scan);

void VectorTable::Add(View<double> vector) {
  if (blocks_.size() <= size_ * states_) blocks_.resize(blocks_.size() + kBlock * states_, 0);
  double* const entries = &blocks_[size_ / kBlock * kBlock * states_ + size_ % kBlock];
  for (size_t state = 0; state < states_; ++state) entries[state * kBlock] = vector[state];
  ++size_;
}

VectorTable::Best VectorTable::Greatest(const Belief& belief, size_t first) const {
  return HWY_DYNAMIC_DISPATCH(Scan)(blocks_.data(), states_, first, size_, belief);
}

}  // namespace markval::pomdp
#endif  // HWY_ONCE
