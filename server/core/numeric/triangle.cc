#include "server/core/numeric/triangle.h"

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "server/core/numeric/prefetch.h"

// Highway includes this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/core/numeric/triangle.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if HWY_ARCH_X86
#include <xmmintrin.h>
#endif

HWY_BEFORE_NAMESPACE();
namespace markval::numeric::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;
using Rate = Triangle::Rate;
constexpr size_t kRows = Triangle::kRows;

struct FlushToZero {
#if HWY_ARCH_X86
  FlushToZero() { _mm_setcsr(before | _MM_FLUSH_ZERO_ON); }
  ~FlushToZero() { _mm_setcsr(before); }
  const unsigned before = _mm_getcsr();
#endif
};

// A sweep's rule is written once, for these two ways of taking rows. `Chain(a, c)` solves
// x[i] = a[i] + c[i] * x[the row before], and `Before(x)` gives x of the row before.
struct OneRow {
  static double Load(const double* from) { return *from; }
  static void Store(double value, double* to) { *to = value; }
  double Chain(double a, double c) { return last = a + c * last; }
  double Before(double x) { return std::exchange(last, x); }

  double last;
};

template <bool kLower>
struct ManyRows {
  using Doubles = hn::CappedTag<double, kRows>;
  using Vector = hn::Vec<Doubles>;
  static constexpr Doubles kD{};
  static constexpr int kLanes = hn::MaxLanes(kD);

  static HWY_INLINE Vector Load(const double* from) { return hn::LoadU(kD, from); }
  static HWY_INLINE Vector Load(const float* from) {
    return hn::PromoteTo(kD, hn::LoadU(hn::Rebind<float, Doubles>(), from));
  }
  static HWY_INLINE void Store(Vector value, double* to) { hn::StoreU(value, kD, to); }

  // Each lane of v moves so many rows on. Those with no such row before them get `fill`.
  template <int kBy>
  static HWY_INLINE Vector Shift(Vector v, Vector fill) {
    const auto source = [](int lane) { return kLower ? lane - kBy : lane + kBy; };
    return [&]<int... kLane>(std::integer_sequence<int, kLane...> /*lanes*/) HWY_ATTR {
      static constexpr int64_t kFrom[] = {std::clamp(source(kLane), 0, kLanes - 1)...};
      static constexpr double kInside[] = {(kFrom[kLane] == source(kLane) ? 1.0 : 0.0)...};
      return hn::IfThenElse(hn::Eq(Load(kInside), hn::Zero(kD)), fill,
                            hn::TableLookupLanes(v, hn::SetTableIndices(kD, kFrom)));
    }(std::make_integer_sequence<int, kLanes>());
  }
  HWY_INLINE void KeepLast(Vector x) {
    const hn::RebindToSigned<Doubles> indices;
    last =
        hn::TableLookupLanes(x, hn::IndicesFromVec(kD, hn::Set(indices, kLower ? kLanes - 1 : 0)));
  }

  // By recursive doubling (Kogge and Stone 1973). Only its last step waits for the rows before.
  template <int kBy = 1>
  HWY_INLINE Vector Chain(Vector a, Vector c) {
    if constexpr (kBy < kLanes) {
      return Chain<2 * kBy>(hn::MulAdd(c, Shift<kBy>(a, hn::Zero(kD)), a),
                            hn::Mul(c, Shift<kBy>(c, hn::Set(kD, 1))));
    } else {
      const Vector x = hn::MulAdd(c, last, a);
      KeepLast(x);
      return x;
    }
  }
  HWY_INLINE Vector Before(Vector x) {
    const Vector before = Shift<1>(x, last);
    KeepLast(x);
    return before;
  }

  Vector last;  // In every lane.
};

// Asks for what a sweep reads well after `entry`, in a slice with so many. A falling one goes down
// the slices but up within each, which the hardware cannot follow.
template <bool kLower, typename T>
HWY_INLINE void FetchAhead(const T* entry, ptrdiff_t entries = 0) {
  constexpr ptrdiff_t kEntriesAhead = 512;
  Prefetch(entry, kLower ? kEntriesAhead : -kEntriesAhead - entries);
}

// A row times x, in several sums that do not wait for each other.
HWY_INLINE double WideTimes(const int32_t* column, const Rate* value, size_t size,
                            const double* x) {
  std::array<double, 4> sums{};
  size_t e = 0;
  for (; e + sums.size() <= size; e += sums.size()) {
    for (size_t k = 0; k < sums.size(); ++k) sums[k] += value[e + k] * x[column[e + k]];
  }
  for (; e < size; ++e) sums[0] += value[e] * x[column[e]];
  return sums[0] + sums[1] + (sums[2] + sums[3]);
}

// Takes slices of diagonals for as long as they last, and removes them from `rows`.
template <bool kLower, typename Rule>
HWY_INLINE double WalkDiagonals(TriangleRows& rows, const double* x, double last,
                                const Rule& rule) {
  using Rows = ManyRows<kLower>;
  const Triangle& triangle = rows.triangle;
  Rows many{hn::Set(Rows::kD, last)};
  while (rows.begin < rows.end) {
    const size_t first = kLower ? rows.begin : rows.end - kRows;
    const Triangle::Slice slice = triangle.slices[(kLower ? rows.begin : rows.end - 1) / kRows];
    if (slice.form != Triangle::Form::kDiagonals) break;
    for (size_t done = 0; done < kRows; done += Rows::kLanes) {
      const size_t row = kLower ? done : kRows - Rows::kLanes - done;
      const int32_t* const column = triangle.columns + slice.column;
      const Rate* const value = triangle.values + slice.value + row;
      auto far = hn::Zero(Rows::kD);
      for (size_t k = 0; k < slice.width; ++k) {
        FetchAhead<kLower>(column + k);
        FetchAhead<kLower>(value + k * kRows, slice.width * kRows);
        far = hn::MulAdd(Rows::Load(value + k * kRows), Rows::Load(x + column[k] + row), far);
      }
      rule(many, first + row, far, Rows::Load(triangle.near + first + row));
    }
    kLower ? rows.begin += kRows : rows.end -= kRows;
  }
  return hn::GetLane(many.last);
}

// The same for slices whose rows are padded to a width, or are ragged if that is past the widest.
template <bool kLower, uint32_t kWidth, typename Rule>
HWY_INLINE double WalkRows(TriangleRows& rows, const double* x, double last, const Rule& rule) {
  constexpr bool kRagged = kWidth > Triangle::kWidestPadded;
  const Triangle& triangle = rows.triangle;
  OneRow one{last};
  while (rows.begin < rows.end) {
    const size_t first = (kLower ? rows.begin : rows.end - 1) / kRows * kRows;
    const Triangle::Slice slice = triangle.slices[first / kRows];
    if (slice.form == Triangle::Form::kDiagonals || slice.width != kWidth) break;
    const int32_t* const column = triangle.columns + slice.column;
    const Rate* const value = triangle.values + slice.value;
    const size_t count = std::min(rows.end, first + kRows) - std::max(rows.begin, first);
    for (size_t n = 0; n < count; ++n) {
      const size_t i = kLower ? rows.begin + n : rows.end - 1 - n;
      const size_t row = i - first;
      double far = 0;
      if constexpr (kRagged) {
        constexpr int32_t kLine = 16;
        for (int32_t e = column[row]; e < column[row + 1]; e += kLine) {
          FetchAhead<kLower>(column + e);
          FetchAhead<kLower>(value + e);
        }
        far = WideTimes(column + kRows + 1 + column[row], value + column[row],
                        column[row + 1] - column[row], x);
      } else if constexpr (kWidth > 0) {
        const size_t e = row * kWidth;
        FetchAhead<kLower>(column + e);
        FetchAhead<kLower>(value + e);
        far = value[e] * x[column[e]];
        for (size_t k = 1; k < kWidth; ++k) far += value[e + k] * x[column[e + k]];
      }
      rule(one, i, far, double{triangle.near[i]});
    }
    kLower ? rows.begin += count : rows.end -= count;
  }
  return one.last;
}

// Calls `rule(rows, i, far, near)` for the rows from i on, with their far entries times x.
template <bool kLower, typename Rule, uint32_t... kWidth>
HWY_NOINLINE void Walk(TriangleRows rows, const double* x, const Rule rule,
                       std::integer_sequence<uint32_t, kWidth...> /*widths*/) {
  const size_t start = kLower ? rows.begin : rows.end - 1;
  double last = rows.triangle.near[start] == 0 ? 0 : x[kLower ? start - 1 : start + 1];
  while (rows.begin < rows.end) {
    const Triangle::Slice slice =
        rows.triangle.slices[(kLower ? rows.begin : rows.end - 1) / kRows];
    if (slice.form == Triangle::Form::kDiagonals) {
      last = WalkDiagonals<kLower>(rows, x, last, rule);
    } else {
      static_cast<void>((
          (slice.width == kWidth && (last = WalkRows<kLower, kWidth>(rows, x, last, rule), true)) ||
          ...));
    }
  }
}

template <typename Rule>
void Walk(const TriangleRows& rows, const double* x, const Rule& rule) {
  constexpr auto kWidths = std::make_integer_sequence<uint32_t, Triangle::kWidestPadded + 2>();
  [[maybe_unused]] const FlushToZero flush;
  rows.triangle.lower ? Walk<true>(rows, x, rule, kWidths) : Walk<false>(rows, x, rule, kWidths);
}

void MultiplyTriangle(const TriangleRows& rows, const double* x, double* out) {
  Walk(rows, x, [=, begin = rows.begin](auto& at, size_t i, auto far, auto near) HWY_ATTR {
    at.Store(far + near * at.Before(at.Load(x + i)), out + (i - begin));
  });
}

void Substitute(const TriangleRows& rows, const double* inverse, const double* b, double* x) {
  Walk(rows, x, [=](auto& at, size_t i, auto far, auto near) HWY_ATTR {
    const auto scale = at.Load(inverse + i);
    at.Store(at.Chain((at.Load(b + i) + far) * scale, near * scale), x + i);
  });
}

void SubstituteScaled(const TriangleRows& rows, const double* inverse, const double* v, double* x) {
  Walk(rows, x, [=](auto& at, size_t i, auto far, auto near) HWY_ATTR {
    const auto scale = at.Load(inverse + i);
    at.Store(at.Chain(at.Load(v + i) + far * scale, near * scale), x + i);
  });
}

void SubstituteRest(const TriangleRows& rows, const double* inverse, const double* diagonal,
                    const double* v, const double* step, double* x, double* sum) {
  Walk(rows, x, [=](auto& at, size_t i, auto far, auto near) HWY_ATTR {
    const auto scale = at.Load(inverse + i);
    const auto own = at.Load(step + i);
    const auto rest = at.Chain(
        at.Load(v + i) - (own + own) + (at.Load(diagonal + i) * own + far) * scale, near * scale);
    at.Store(own + rest, sum + i);
    at.Store(rest, x + i);
  });
}

}  // namespace markval::numeric::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace markval::numeric {

HWY_EXPORT(MultiplyTriangle);
HWY_EXPORT(Substitute);
HWY_EXPORT(SubstituteScaled);
HWY_EXPORT(SubstituteRest);

void MultiplyTriangle(const TriangleRows& rows, const double* x, double* out) {
  HWY_DYNAMIC_DISPATCH(MultiplyTriangle)(rows, x, out);
}

void Substitute(const TriangleRows& rows, const double* inverse, const double* b, double* x) {
  HWY_DYNAMIC_DISPATCH(Substitute)(rows, inverse, b, x);
}

void SubstituteScaled(const TriangleRows& rows, const double* inverse, const double* v, double* x) {
  HWY_DYNAMIC_DISPATCH(SubstituteScaled)(rows, inverse, v, x);
}

void SubstituteRest(const TriangleRows& rows, const double* inverse, const double* diagonal,
                    const double* v, const double* step, double* x, double* sum) {
  HWY_DYNAMIC_DISPATCH(SubstituteRest)(rows, inverse, diagonal, v, step, x, sum);
}

}  // namespace markval::numeric
#endif  // HWY_ONCE
