#include "server/core/numeric/splitting.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/core/numeric/kernels.h"

namespace markval::numeric {
namespace {

constexpr size_t kGrain = 2048;        // Rows. A multiple of the slice.
constexpr size_t kLeastShared = 4096;  // Fewer rows are swept by one thread.
constexpr uint32_t kWidestUnrolled = 6;

// A row times x, in several sums that do not wait for each other.
inline double WideTimes(const SparseRows& rows, size_t row, const double* x) {
  const int32_t* const column = rows.column.data();
  const double* const value = rows.value.data();
  std::array<double, 4> sums{};
  size_t entry = rows.begin[row];
  const size_t end = rows.begin[row + 1];
  for (; entry + sums.size() <= end; entry += sums.size()) {
    for (size_t k = 0; k < sums.size(); ++k) sums[k] += value[entry + k] * x[column[entry + k]];
  }
  for (; entry < end; ++entry) sums[0] += value[entry] * x[column[entry]];
  return sums[0] + sums[1] + (sums[2] + sums[3]);
}

}  // namespace

Splitting::Splitting(const MMatrix& matrix, const Ordering& ordering, Job& job)
    : job_(job),
      parts_(ordering.parts),
      diagonal_(matrix.size()),
      row_sums_(matrix.size()),
      inverse_(matrix.size()) {
  Flags starts(size() + 1, 0);  // Where a sweep starts, and so has no neighbour at hand.
  for (const size_t start : parts_) starts[start] = 1;
  Allocate(matrix, ordering, starts);
  Fill(matrix, ordering, starts);
}

void Splitting::Allocate(const MMatrix& matrix, const Ordering& ordering, Flags& starts) {
  for (Triangle* triangle : {&lower_, &upper_}) {
    triangle->near.resize(size());
    triangle->far.begin.resize(size() + 1);
    triangle->width.resize((size() + kSlice - 1) / kSlice);
  }
  job_.For(size(), kGrain, [&](size_t begin, size_t end) {
    for (size_t first = begin; first < end; first += kSlice) {
      const size_t last = std::min(end, first + kSlice);
      for (auto i = static_cast<int32_t>(first); i < static_cast<int32_t>(last); ++i) {
        const int32_t below = i - 1 + starts[i];
        const int32_t above = i + 1 - starts[i + 1];
        uint32_t lower = 0;
        uint32_t upper = 0;
        for (const int32_t column : matrix.rates.columns(ordering.Row(i))) {
          const int32_t j = ordering.Place(column);
          lower += j < below ? 1 : 0;
          upper += j > above ? 1 : 0;
        }
        lower_.far.begin[i + 1] = lower;
        upper_.far.begin[i + 1] = upper;
      }
      for (Triangle* triangle : {&lower_, &upper_}) {
        const std::span widths = std::span(triangle->far.begin).subspan(first + 1, last - first);
        const uint32_t widest = std::ranges::max(widths);
        triangle->width[first / kSlice] = widest <= kWidestUnrolled ? widest : kRagged;
        if (widest <= kWidestUnrolled) std::ranges::fill(widths, widest);
      }
    }
  });
  job_.For(2, 1, [&](size_t which, size_t /*end*/) {
    SparseRows& far = (which == 0 ? lower_ : upper_).far;
    std::partial_sum(far.begin.begin(), far.begin.end(), far.begin.begin());
  });
  for (SparseRows* far : {&lower_.far, &upper_.far}) {
    far->column.resize(far->begin.back());
    far->value.resize(far->begin.back());
  }
}

void Splitting::Fill(const MMatrix& matrix, const Ordering& ordering, const Flags& starts) {
  const SparseRows& rates = matrix.rates;
  job_.For(size(), kGrain, [&](size_t begin, size_t end) {
    for (auto i = static_cast<int32_t>(begin); i < static_cast<int32_t>(end); ++i) {
      const int32_t row = ordering.Row(i);
      const int32_t below = i - 1 + starts[i];
      const int32_t above = i + 1 - starts[i + 1];
      uint32_t lower = lower_.far.begin[i];
      uint32_t upper = upper_.far.begin[i];
      double near[3] = {0, 0, 0};
      double all = 0;
      double moving = 0;
      for (const uint32_t entry : rates.entries(row)) {
        const int32_t j = ordering.Place(rates.column[entry]);
        const double value = matrix.scale * rates.value[entry];
        all += rates.value[entry];
        moving += j != i ? value : 0;
        if (j < below) {
          lower_.far.column[lower] = j;
          lower_.far.value[lower++] = value;
        } else if (j > above) {
          upper_.far.column[upper] = j;
          upper_.far.value[upper++] = value;
        } else {
          near[j - i + 1] = value;
        }
      }
      for (auto [far, entry] : {std::pair(&lower_.far, lower), std::pair(&upper_.far, upper)}) {
        for (; entry < far->begin[i + 1]; ++entry) {
          far->column[entry] = i;
          far->value[entry] = 0;
        }
      }
      lower_.near[i] = near[0];
      upper_.near[i] = near[2];
      row_sums_[i] = matrix.row_sums.empty() ? 1 - matrix.scale * all : matrix.row_sums[row];
      diagonal_[i] = row_sums_[i] + moving;
      inverse_[i] = 1 / diagonal_[i];
    }
  });
}

template <bool kLower, typename Body>
void Splitting::Walk(size_t begin, size_t end, const double* x, const Body& body) const {
  const Triangle& triangle = kLower ? lower_ : upper_;
  const double* const near = triangle.near.data();
  const int32_t* const column = triangle.far.column.data();
  const double* const value = triangle.far.value.data();
  double last = 0;
  while (begin < end) {
    const size_t slice = (kLower ? begin : end - 1) / kSlice;
    job_.PollAt(slice + 1);
    const size_t first = std::max(begin, slice * kSlice);
    const size_t count = std::min(end, (slice + 1) * kSlice) - first;
    const auto run = [&]<uint32_t kWidth>(std::integral_constant<uint32_t, kWidth> /*width*/) {
      const size_t base = triangle.far.begin[first];
      for (size_t n = 0; n < count; ++n) {
        const size_t k = kLower ? n : count - 1 - n;
        double far = 0;
        if constexpr (kWidth == kRagged) {
          far = WideTimes(triangle.far, first + k, x);
        } else if constexpr (kWidth > 0) {
          const size_t entry = base + k * kWidth;
          far = value[entry] * x[column[entry]];
          for (size_t j = 1; j < kWidth; ++j) far += value[entry + j] * x[column[entry + j]];
        }
        last = body(first + k, far, near[first + k], last);
      }
    };
    [&]<uint32_t... kWidth>(std::integer_sequence<uint32_t, kWidth...> /*widths*/) {
      const uint32_t width = triangle.width[slice];
      if (!((width == kWidth && (run(std::integral_constant<uint32_t, kWidth>()), true)) || ...))
        run(std::integral_constant<uint32_t, kRagged>());
    }
    (std::make_integer_sequence<uint32_t, kWidestUnrolled + 1>());
    kLower ? begin += count : end -= count;
  }
}

template <bool kLower, typename Body>
void Splitting::Sweep(const double* x, const Body& body) const {
  if (!kLower) Walk<kLower>(parts_.back(), size(), x, body);
  const size_t parts = parts_.size() - 1;
  job_.For(parts, size() < kLeastShared ? parts : 1, [&](size_t begin, size_t end) {
    for (size_t part = begin; part < end; ++part)
      Walk<kLower>(parts_[part], parts_[part + 1], x, body);
  });
  if (kLower) Walk<kLower>(parts_.back(), size(), x, body);
}

// Eliminating row j passes its entries of U, over its pivot, to each later row that leads to it.
void Splitting::Factorize(double share) {
  constexpr double kLeastPivot = 1e-15;  // Of the diagonal. A smaller one is only rounding.
  Array<double> passed(size(), 0);
  Sweep</*kLower=*/true>(passed.data(), [&](size_t i, double far, double near, double last) {
    double upper = upper_.near[i];
    for (const double value : upper_.far.values(i)) upper += value;
    const double returned = near == 0 ? 0 : upper_.near[i - 1] * inverse_[i - 1];
    const double pivot =
        diagonal_[i] - share * far - near * (share * last + (1 - share) * returned);
    inverse_[i] = 1 / (pivot > kLeastPivot * diagonal_[i] ? pivot : diagonal_[i]);
    return passed[i] = upper * inverse_[i];
  });
}

void Splitting::Forward(const double* b, double* x) const {
  const double* const inverse = inverse_.data();
  Sweep</*kLower=*/true>(x, [=](size_t i, double far, double near, double last) {
    return x[i] = (b[i] + far) * inverse[i] + near * inverse[i] * last;
  });
}

// A = (D - L) + (D - U) - (2 D - diagonal).
void Splitting::Precondition(const double* v, double* step, double* product,
                             double* scratch) const {
  const double* const inverse = inverse_.data();
  const double* const diagonal = diagonal_.data();
  Sweep</*kLower=*/false>(step, [=](size_t i, double far, double near, double last) {
    return step[i] = v[i] + far * inverse[i] + near * inverse[i] * last;
  });
  Sweep</*kLower=*/true>(scratch, [=](size_t i, double far, double near, double last) {
    const double own = step[i];
    const double rest =
        v[i] - 2 * own + (diagonal[i] * own + far) * inverse[i] + near * inverse[i] * last;
    product[i] = own + rest;
    return scratch[i] = rest;
  });
}

double Splitting::ForwardNorm(const double* v) const {
  const auto part = [&](size_t begin, size_t end) {
    Change change;
    Walk</*kLower=*/true>(begin, end, v, [&](size_t i, double far, double near, double /*last*/) {
      const double entry = v[i] / inverse_[i] - far - near * v[i - (i > 0 ? 1 : 0)];
      return change.magnitude = std::max(change.magnitude, std::abs(entry));
    });
    return change;
  };
  return job_.Sum(size(), kGrain, part).magnitude;
}

// b - A x is U x.
void Splitting::Restrict(const double* x, const int32_t* group, double* sums) const {
  Sweep</*kLower=*/false>(x, [=](size_t i, double far, double near, double last) {
    if (group[i] >= 0) sums[group[i]] += far + near * last;
    return x[i];
  });
}

// y solves (D - U) y = b + L x, so A y = b + L x - L y.
void Splitting::Backward(const double* b, const double* x, double* y, double* product) const {
  const double* const inverse = inverse_.data();
  double* const right = product != nullptr ? product : y;
  Sweep</*kLower=*/true>(x, [=](size_t i, double far, double near, double last) {
    right[i] = b[i] + far + near * last;
    return x[i];
  });
  Sweep</*kLower=*/false>(y, [=](size_t i, double far, double near, double last) {
    return y[i] = (right[i] + far) * inverse[i] + near * inverse[i] * last;
  });
  if (product == nullptr) return;
  Sweep</*kLower=*/true>(y, [=](size_t i, double far, double near, double last) {
    product[i] -= far + near * last;
    return y[i];
  });
}

}  // namespace markval::numeric
