#include "server/core/approximate/panel.h"

// Highway includes this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/core/approximate/panel.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace markval::panel::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

void AddProducts(const double* left, size_t stride, const double* right, size_t terms, size_t rows,
                 double* sums) {
  constexpr hn::ScalableTag<double> kD;
  constexpr size_t kLanes = hn::MaxLanes(kD);
  constexpr size_t kVectors =
      kLanes >= 8 ? 4 : 2;  // The tile fills three quarters of the registers.
  for (size_t row = 0; row < rows; row += kRowStep) {
    for (size_t column = 0; column < kWidth; column += kVectors * kLanes) {
      const auto place = [&](size_t k) {
        return sums + (row + k / kVectors) * kWidth + column + k % kVectors * kLanes;
      };
      hn::Vec<decltype(kD)> tile[kRowStep * kVectors];
#pragma GCC unroll 24
      for (size_t k = 0; k < kRowStep * kVectors; ++k) tile[k] = hn::LoadU(kD, place(k));
      for (size_t t = 0; t < terms; ++t) {
#pragma GCC unroll 24
        for (size_t k = 0; k < kRowStep * kVectors; ++k) {
          tile[k] = hn::MulAdd(hn::Set(kD, left[t * stride + row + k / kVectors]),
                               hn::LoadU(kD, right + t * kWidth + column + k % kVectors * kLanes),
                               tile[k]);
        }
      }
#pragma GCC unroll 24
      for (size_t k = 0; k < kRowStep * kVectors; ++k) hn::StoreU(tile[k], kD, place(k));
    }
  }
}

}  // namespace markval::panel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace markval::panel {

HWY_EXPORT(AddProducts);

void AddProducts(const double* left, size_t stride, const double* right, size_t terms, size_t rows,
                 double* sums) {
  HWY_DYNAMIC_DISPATCH(AddProducts)(left, stride, right, terms, rows, sums);
}

}  // namespace markval::panel
#endif  // HWY_ONCE
