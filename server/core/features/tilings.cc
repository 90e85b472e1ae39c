#include "server/core/features/tilings.h"

#include <array>

#include "absl/container/fixed_array.h"

// Highway includes this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/core/features/tilings.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace markval::features::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;

// `kAxes` is their number, so that loops over them unroll, or 0 for any.
template <size_t kAxes>
void LocateOn(const Tilings& tilings, const double* points, size_t rows, int32_t* tiles) {
  const hn::CappedTag<int32_t, Tilings::kGroup> d;
  const size_t dimension = kAxes > 0 ? kAxes : tilings.axes.size();
  const int32_t count = tilings.count;
  const size_t padded = tilings.first.size();
  // Copies, which the stores cannot alias.
  const absl::FixedArray<Axis, 4> axes(tilings.axes.begin(), tilings.axes.end());
  const int32_t* const first = tilings.first.data();
  const int32_t* const shifts = tilings.shifts.data();
  // On each axis, the greatest shift that stays in the point's own tile.
  std::conditional_t<kAxes == 0, std::vector<int32_t>, std::array<int32_t, kAxes>> room{};
  if constexpr (kAxes == 0) room.resize(dimension);
  for (size_t i = 0; i < rows; ++i) {
    uint32_t unshifted = 0;
    for (size_t j = 0; j < dimension; ++j) {
      const double position = axes[j].Position(points[i * dimension + j]);
      const auto cell = static_cast<int32_t>(position);
      unshifted += cell * axes[j].stride;
      room[j] = count - 1 - static_cast<int32_t>((position - cell) * count);
    }
    for (size_t t = 0; t < padded; t += hn::Lanes(d)) {
      auto tile = hn::Add(hn::LoadU(d, first + t), hn::Set(d, static_cast<int32_t>(unshifted)));
      for (size_t j = 0; j < dimension; ++j) {
        const auto beyond = hn::Gt(hn::LoadU(d, shifts + j * padded + t), hn::Set(d, room[j]));
        tile = hn::Add(
            tile, hn::IfThenElseZero(beyond, hn::Set(d, static_cast<int32_t>(axes[j].stride))));
      }
      hn::StoreU(tile, d, tiles + i * count + t);
    }
  }
}

void LocateAll(const Tilings& tilings, const double* points, size_t rows, int32_t* tiles) {
  const size_t axes = tilings.axes.size();
  (axes == 2 ? LocateOn<2> : axes == 4 ? LocateOn<4> : LocateOn<0>)(tilings, points, rows, tiles);
}

}  // namespace markval::features::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace markval::features {

HWY_EXPORT(LocateAll);

void Tilings::Locate(const States& points, int32_t* tiles) const {
  HWY_DYNAMIC_DISPATCH(LocateAll)(*this, points.numbers.data(), points.size(), tiles);
}

}  // namespace markval::features
#endif  // HWY_ONCE
