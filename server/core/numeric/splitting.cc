#include "server/core/numeric/splitting.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "server/core/numeric/kernels.h"

namespace markval::numeric {
namespace {

constexpr size_t kGrain = 2048;        // Rows.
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

struct Splitting::Source {
  const RowMix& rates;
  double scale;
  View<double> row_sums;
  const Ordering& ordering;
  Flags starts;  // Where a sweep starts, and so has no neighbour at hand.
};

// Rows may be dear to make, so each is made once, into room that is judged from a sample.
Splitting::Splitting(const RowMix& rates, double scale, View<double> row_sums,
                     const Ordering& ordering, Job& job)
    : job_(job),
      parts_(ordering.parts),
      diagonal_(rates.size()),
      row_sums_(rates.size()),
      inverse_(rates.size()) {
  constexpr size_t kSampledSlices = 61;  // A prime, so that they do not line up on a grid.
  constexpr double kRoomToSpare = 1.25;
  Source source{rates, scale, row_sums, ordering, Flags(size() + 1, 0)};
  for (const size_t start : parts_) source.starts[start] = 1;
  const size_t slices = (size() + kSlice - 1) / kSlice;
  for (Triangle* triangle : {&lower_, &upper_}) {
    triangle->near.resize(size());
    triangle->width.resize(slices);
  }
  upper_.first_far = size() + slices;
  far_.begin.resize(2 * upper_.first_far);

  const size_t stride = std::max<size_t>(slices / kSampledSlices, 8);
  for (size_t slice = std::min(stride, slices) / 2; slice < slices; slice += stride)
    Split(source, slice * kSlice, std::min((slice + 1) * kSlice, size()));
  auto room = static_cast<size_t>(kRoomToSpare * static_cast<double>(entries_ * stride));
  do {
    far_.column = Array<int32_t>(room);
    far_.value = Array<double>(room);
    entries_ = 0;
    job_.For(size(), RoundUp(Grain(size(), rates.entries()), kSlice),
             [&](size_t begin, size_t end) { Split(source, begin, end); });
  } while (std::exchange(room, entries_) < entries_);
}

void Splitting::Split(const Source& source, size_t begin, size_t end) {
  const Ordering& ordering = source.ordering;
  const bool plain = source.rates.plain();
  const SparseRows& rates =
      plain ? source.rates.stored() : DraftRows(begin, end, size(), [&](size_t i, RowSum& sum) {
        source.rates.Merge(ordering.Row(i), sum);
      });
  const auto own = [&](size_t i) { return plain ? ordering.Row(i) : i - begin; };
  const uint8_t* const starts = source.starts.data();
  uint32_t* const far_begin = far_.begin.data();

  // Each row's width goes where its end will.
  size_t needed = 0;
  for (size_t first = begin; first < end; first += kSlice) {
    const size_t last = std::min(end, first + kSlice);
    for (auto i = static_cast<int32_t>(first); i < static_cast<int32_t>(last); ++i) {
      const int32_t below = i - 1 + starts[i];
      const int32_t above = i + 1 - starts[i + 1];
      uint32_t lower = 0;
      uint32_t upper = 0;
      for (const int32_t column : rates.columns(own(i))) {
        const int32_t j = ordering.Place(column);
        lower += j < below ? 1 : 0;
        upper += j > above ? 1 : 0;
      }
      far_begin[lower_.Far(i) + 1] = lower;
      far_begin[upper_.Far(i) + 1] = upper;
    }
    for (Triangle* triangle : {&lower_, &upper_}) {
      const std::span widths(far_begin + triangle->Far(first) + 1, last - first);
      const uint32_t widest = std::ranges::max(widths);
      triangle->width[first / kSlice] = widest <= kWidestUnrolled ? widest : kRagged;
      if (widest <= kWidestUnrolled) std::ranges::fill(widths, widest);
      needed += std::accumulate(widths.begin(), widths.end(), size_t{0});
    }
  }
  size_t at = entries_.fetch_add(needed);
  if (at + needed > far_.column.size()) return;
  for (const Triangle* triangle : {&lower_, &upper_}) {
    for (size_t first = begin; first < end; first += kSlice) {
      const std::span ends(far_begin + triangle->Far(first), std::min(end - first, kSlice) + 1);
      ends[0] = at;
      std::partial_sum(ends.begin(), ends.end(), ends.begin());
      at = ends.back();
    }
  }

  int32_t* const far_column = far_.column.data();
  double* const far_value = far_.value.data();
  for (auto i = static_cast<int32_t>(begin); i < static_cast<int32_t>(end); ++i) {
    const int32_t below = i - 1 + starts[i];
    const int32_t above = i + 1 - starts[i + 1];
    uint32_t lower = far_begin[lower_.Far(i)];
    uint32_t upper = far_begin[upper_.Far(i)];
    double near[3] = {0, 0, 0};
    double all = 0;
    double moving = 0;
    for (const uint32_t entry : rates.entries(own(i))) {
      const int32_t j = ordering.Place(rates.column[entry]);
      const double value = source.scale * rates.value[entry];
      all += rates.value[entry];
      moving += j != i ? value : 0;
      if (j < below) {
        far_column[lower] = j;
        far_value[lower++] = value;
      } else if (j > above) {
        far_column[upper] = j;
        far_value[upper++] = value;
      } else {
        near[j - i + 1] = value;
      }
    }
    for (auto [far, entry] : {std::pair(lower_.Far(i), lower), std::pair(upper_.Far(i), upper)}) {
      for (; entry < far_begin[far + 1]; ++entry) {
        far_column[entry] = i;
        far_value[entry] = 0;
      }
    }
    lower_.near[i] = near[0];
    upper_.near[i] = near[2];
    row_sums_[i] =
        source.row_sums.empty() ? 1 - source.scale * all : source.row_sums[ordering.Row(i)];
    diagonal_[i] = row_sums_[i] + moving;
    inverse_[i] = 1 / diagonal_[i];
  }
}

void Splitting::ResetPivots() {
  ForEach(size(), job_, [&](size_t i) { inverse_[i] = 1 / diagonal_[i]; });
}

template <bool kLower, typename Body>
void Splitting::Walk(size_t begin, size_t end, const double* x, const Body& body) const {
  const Triangle& triangle = kLower ? lower_ : upper_;
  const double* const near = triangle.near.data();
  const int32_t* const column = far_.column.data();
  const double* const value = far_.value.data();
  double last = 0;
  while (begin < end) {
    const size_t slice = (kLower ? begin : end - 1) / kSlice;
    job_.PollAt(slice + 1);
    const size_t first = std::max(begin, slice * kSlice);
    const size_t count = std::min(end, (slice + 1) * kSlice) - first;
    const auto run = [&]<uint32_t kWidth>(std::integral_constant<uint32_t, kWidth> /*width*/) {
      const size_t base = far_.begin[triangle.Far(first)];
      for (size_t n = 0; n < count; ++n) {
        const size_t k = kLower ? n : count - 1 - n;
        double far = 0;
        if constexpr (kWidth == kRagged) {
          far = WideTimes(far_, triangle.Far(first + k), x);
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
    }(std::make_integer_sequence<uint32_t, kWidestUnrolled + 1>());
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
    for (const double value : far_.values(upper_.Far(i))) upper += value;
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
