// NaN stands for "undefined", and a result is NaN if it depends on an operand that is. So a
// comparison passes it on, but `0 and NaN` is 0, and `where` ignores the branch that it does not
// take. That lets both branches be computed, and no mistake be hidden.

#include "server/core/rules/instructions.h"

#include <algorithm>
#include <cmath>

#include "server/core/model/variables.h"

// Highway includes this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/core/rules/instructions.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace markval::rules::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, kPadding>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles kD;

HWY_INLINE Vector Load(Column column, size_t lane) {
  return hn::LoadU(kD, column.data + (lane & column.mask));
}

template <typename Function>
HWY_INLINE void Map(const Instruction& in, size_t lanes, const Function& function) {
  const Column a = in.a;
  const Column b = in.b;
  const Column c = in.c;
  double* const out = in.out;
  for (size_t i = 0; i < lanes; i += hn::Lanes(kD))
    hn::StoreU(function(Load(a, i), Load(b, i), Load(c, i)), kD, out + i);
}

template <typename Function>
HWY_INLINE void MapScalars(const Instruction& in, size_t lanes, const Function& function) {
  if ((in.a.mask | in.b.mask) == 0) {
    std::fill_n(in.out, lanes, function(in.a[0], in.b[0]));
    return;
  }
  for (size_t i = 0; i < lanes; ++i) in.out[i] = function(in.a[i], in.b[i]);
}

HWY_INLINE Vector Truth(hn::Mask<Doubles> holds) {
  return hn::IfThenElseZero(holds, hn::Set(kD, 1));
}
HWY_INLINE auto IsZero(Vector a) { return hn::Eq(a, hn::Zero(kD)); }
HWY_INLINE Vector Defined(Vector a, Vector b, Vector result) {
  return hn::IfThenElse(hn::And(hn::Eq(a, a), hn::Eq(b, b)), result, hn::Set(kD, NAN));
}

// It has the sign of b.
HWY_INLINE Vector Modulo(Vector a, Vector b) {
  const Vector rest = hn::NegMulAdd(hn::Floor(hn::Div(a, b)), b, a);
  return hn::IfThenElse(hn::Lt(hn::Mul(rest, b), hn::Zero(kD)), hn::Add(rest, b), rest);
}

// A word is below 2^50, so half a unit outweighs the rounding of these products.
HWY_INLINE void Digits(const Instruction& in, size_t lanes) {
  const Vector per_stride = hn::Set(kD, 1 / in.stride);
  const Vector per_cycle = hn::Set(kD, 1 / (in.stride * in.size));
  const Vector size = hn::Set(kD, in.size);
  const Vector low = hn::Set(kD, in.low);
  Map(in, lanes, [=](Vector word, Vector, Vector) HWY_ATTR {
    const Vector middle = hn::Add(word, hn::Set(kD, 0.5));
    return hn::NegMulAdd(hn::Floor(hn::Mul(middle, per_cycle)), size,
                         hn::Add(hn::Floor(hn::Mul(middle, per_stride)), low));
  });
}

HWY_INLINE Vector Index(Vector a, Vector size) {
  const Vector whole = hn::Floor(hn::Add(a, hn::Set(kD, 0.5)));
  const auto fits = hn::And(hn::Le(hn::Abs(hn::Sub(a, whole)), hn::Set(kD, kGridRounding)),
                            hn::And(hn::Ge(whole, hn::Zero(kD)), hn::Lt(whole, size)));
  return hn::IfThenElse(fits, whole, hn::Set(kD, NAN));
}

// As in NumPy, a negative index counts from the end.
HWY_INLINE Vector Take(const double* table, Vector size, Vector a) {
  const Vector index = hn::IfThenElse(hn::Lt(a, hn::Zero(kD)), hn::Add(a, size), a);
  const auto fits = hn::And(hn::Eq(hn::Floor(index), index),
                            hn::And(hn::Ge(index, hn::Zero(kD)), hn::Lt(index, size)));
  const Vector place = hn::IfThenElseZero(fits, index);
  // Lanes often have one index, or a run of them, and those are far cheaper to load.
  const Vector past = hn::Sub(place, hn::Set(kD, hn::GetLane(place)));
  const double* const first = table + static_cast<int64_t>(hn::GetLane(place));
  const Vector found =
      hn::AllTrue(kD, IsZero(past)) ? hn::Set(kD, *first)
      : hn::AllTrue(kD, hn::Eq(past, hn::Iota(kD, 0)))
          ? hn::LoadU(kD, first)
          : hn::GatherIndex(kD, table, hn::ConvertTo(hn::RebindToSigned<Doubles>(), place));
  return hn::IfThenElse(fits, found, hn::Set(kD, NAN));
}

HWY_INLINE double Search(const Instruction& in, double value) {
  const double* const last = in.table + static_cast<int64_t>(in.size) - 1;
  const double* near = std::lower_bound(in.table, last, value);
  if (near > in.table && value - near[-1] < *near - value) --near;
  const double scale = std::max(std::abs(*near), (*last - *in.table) / in.size);
  return std::abs(*near - value) <= kGridRounding * scale ? static_cast<double>(near - in.table)
                                                          : NAN;
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define MARKVAL_VECTORS(result)                                                            \
  Map(in, lanes,                                                                           \
      [=]([[maybe_unused]] Vector a, [[maybe_unused]] Vector b, [[maybe_unused]] Vector c) \
          HWY_ATTR { return result; })
#define MARKVAL_SCALARS(result) \
  MapScalars(in, lanes, [&](double a, [[maybe_unused]] double b) HWY_ATTR { return result; })

HWY_INLINE void ExecuteOne(const Instruction& in, size_t lanes) {
  const Vector one = hn::Set(kD, 1);
  const Vector size = hn::Set(kD, in.size);
  const double* const table = in.table;
  // clang-format off
  switch (in.op) {
    case Op::kAdd: return MARKVAL_VECTORS(hn::Add(a, b));
    case Op::kSubtract: return MARKVAL_VECTORS(hn::Sub(a, b));
    case Op::kMultiply: return MARKVAL_VECTORS(hn::Mul(a, b));
    case Op::kDivide: return MARKVAL_VECTORS(hn::Div(a, b));
    case Op::kModulo: return MARKVAL_VECTORS(Modulo(a, b));
    case Op::kMinimum: return MARKVAL_VECTORS(Defined(a, b, hn::Min(a, b)));
    case Op::kMaximum: return MARKVAL_VECTORS(Defined(a, b, hn::Max(a, b)));
    case Op::kLess: return MARKVAL_VECTORS(Defined(a, b, Truth(hn::Lt(a, b))));
    case Op::kLessEqual: return MARKVAL_VECTORS(Defined(a, b, Truth(hn::Le(a, b))));
    case Op::kEqual: return MARKVAL_VECTORS(Defined(a, b, Truth(hn::Eq(a, b))));
    case Op::kNot: return MARKVAL_VECTORS(Defined(a, a, Truth(IsZero(a))));
    case Op::kAbs: return MARKVAL_VECTORS(hn::Abs(a));
    case Op::kFloor: return MARKVAL_VECTORS(hn::Floor(a));
    case Op::kSqrt: return MARKVAL_VECTORS(hn::Sqrt(a));
    case Op::kIndex: return MARKVAL_VECTORS(Index(a, size));
    case Op::kTake: return MARKVAL_VECTORS(Take(table, size, a));
    case Op::kWhere: return MARKVAL_VECTORS(Defined(a, a, hn::IfThenElse(IsZero(a), c, b)));
    case Op::kAnd:
      return MARKVAL_VECTORS(hn::IfThenZeroElse(hn::Or(IsZero(a), IsZero(b)), Defined(a, b, one)));
    case Op::kOr:
      return MARKVAL_VECTORS(hn::IfThenElse(
          hn::Or(hn::Gt(hn::Abs(a), hn::Zero(kD)), hn::Gt(hn::Abs(b), hn::Zero(kD))), one,
          Defined(a, b, hn::Zero(kD))));
    case Op::kPower: return MARKVAL_SCALARS(std::pow(a, b));
    case Op::kExp: return MARKVAL_SCALARS(std::exp(a));
    case Op::kLog: return MARKVAL_SCALARS(a < 0 ? NAN : std::log(a));
    case Op::kSin: return MARKVAL_SCALARS(std::sin(a));
    case Op::kCos: return MARKVAL_SCALARS(std::cos(a));
    case Op::kSearch: return MARKVAL_SCALARS(Search(in, a));
    default: return Digits(in, lanes);
  }
  // clang-format on
}

#undef MARKVAL_VECTORS
#undef MARKVAL_SCALARS

void Execute(const Instruction* instructions, size_t count, size_t lanes) {
  for (size_t i = 0; i < count; ++i) ExecuteOne(instructions[i], lanes);
}

void NonzeroLanes(Column column, size_t lanes, uint64_t* bits) {
  for (size_t first = 0; first < lanes; first += 64) {
    const size_t count = std::min<size_t>(64, lanes - first);
    uint64_t zeros = 0;
    for (size_t i = 0; i < count; i += hn::Lanes(kD)) {
      uint8_t byte[8] = {};  // NOLINT(modernize-avoid-c-arrays)
      hn::StoreMaskBits(kD, IsZero(Load(column, first + i)), byte);
      zeros |= uint64_t{byte[0]} << i;
    }
    *bits++ = ~zeros & ~uint64_t{0} >> (64 - count);
  }
}

}  // namespace markval::rules::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace markval::rules {

HWY_EXPORT(Execute);
HWY_EXPORT(NonzeroLanes);

void Execute(const Instruction* instructions, size_t count, size_t lanes) {
  HWY_DYNAMIC_DISPATCH(Execute)(instructions, count, lanes);
}

void NonzeroLanes(Column column, size_t lanes, uint64_t* bits) {
  HWY_DYNAMIC_DISPATCH(NonzeroLanes)(column, lanes, bits);
}

}  // namespace markval::rules
#endif  // HWY_ONCE
