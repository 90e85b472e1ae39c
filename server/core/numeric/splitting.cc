#include "server/core/numeric/splitting.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/numeric/kernels.h"
#include "server/core/numeric/slices.h"

namespace markval::numeric {
namespace {

using Rate = Triangle::Rate;

constexpr size_t kRows = Triangle::kRows;
constexpr size_t kRun = 1024;          // Rows between polls.
constexpr size_t kLeastShared = 4096;  // Fewer rows are swept by one thread.

}  // namespace

struct Splitting::Source {
  const RowMix& rates;
  double scale;
  View<double> row_sums;
  const Ordering& ordering;
};

// Rows may be dear to make, so each is made once, into room that is judged from a sample.
Splitting::Splitting(const RowMix& rates, double scale, View<double> row_sums,
                     const Ordering& ordering, Job& job)
    : job_(job),
      parts_(ordering.parts),
      starts_(rates.size() + 1, 0),
      diagonal_(rates.size()),
      row_sums_(rates.size()),
      inverse_(rates.size()) {
  constexpr size_t kSampledSlices = 127;  // A prime, so that they do not line up on a grid.
  constexpr double kRoomToSpare = 1.25;
  const Source source{rates, scale, row_sums, ordering};
  for (const size_t start : parts_) starts_[start] = 1;
  starts_.back() = 1;
  const size_t slices = (size() + kRows - 1) / kRows;
  for (const size_t side : {0, 1}) {
    slices_[side].resize(slices);
    near_[side].resize(size());
  }

  const size_t stride = std::max<size_t>(slices / kSampledSlices, 8);
  for (size_t slice = std::min(stride, slices) / 2; slice < slices; slice += stride)
    Split(source, slice * kRows, std::min((slice + 1) * kRows, size()));
  const auto room = [&](size_t sampled) {
    return static_cast<size_t>(kRoomToSpare * static_cast<double>(sampled * stride)) + size() / 4;
  };
  column_count_ = room(column_count_);
  value_count_ = room(value_count_);
  do {
    columns_ = Array<int32_t>(column_count_.exchange(0));
    values_ = Array<Rate>(value_count_.exchange(0));
    job_.For(size(), RoundUp(Grain(size(), rates.entries()), kRows),
             [&](size_t begin, size_t end) { Split(source, begin, end); });
  } while (!Fits());
  lower_ = {true, slices_[0].data(), columns_.data(), values_.data(), near_[0].data()};
  upper_ = {false, slices_[1].data(), columns_.data(), values_.data(), near_[1].data()};
}

bool Splitting::Patch(const RowMix& rates, double scale, const Ordering& ordering,
                      View<int32_t> rows) {
  const auto part = [&](int32_t row) {
    return std::ranges::upper_bound(parts_, static_cast<size_t>(ordering.Place(row)));
  };
  std::vector<size_t> firsts;
  bool joins = false;
  for (const int32_t row : rows) {
    firsts.push_back(ordering.Place(row) / kRows * kRows);
    const auto own = part(row);
    rates.ForEachColumn(row, [&](int32_t column) {
      joins |= own != parts_.end() && part(column) != own && part(column) != parts_.end();
    });
  }
  if (joins) return false;
  std::ranges::sort(firsts);
  firsts.erase(std::ranges::unique(firsts).begin(), firsts.end());
  job_.For(firsts.size(), kRun / kRows, [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k)
      Split({rates, scale, {}, ordering}, firsts[k], std::min(firsts[k] + kRows, size()));
  });
  return Fits();
}

void Splitting::Split(const Source& source, size_t begin, size_t end) {
  const Ordering& ordering = source.ordering;
  const bool plain = source.rates.plain();
  const SparseRows& rates =
      plain ? source.rates.stored() : DraftRows(begin, end, size(), [&](size_t i, RowSum& sum) {
        source.rates.Merge(ordering.Row(i), sum);
      });
  thread_local struct {
    std::array<SliceWriter, 2> writers;
    std::array<SliceWriter::Entries, 2> sides;
  } buffers;
  auto& [writers, sides] = buffers;
  for (SliceWriter& writer : writers) writer.Begin(starts_);
  const uint8_t* const starts = starts_.data();

  // Adds row i to the entries of its slice.
  const auto split = [&, &lower = sides[0], &upper = sides[1]](int32_t i) {
    const size_t row = plain ? ordering.Row(i) : i - begin;
    int32_t lowers = lower.begin[i % kRows];
    int32_t uppers = upper.begin[i % kRows];
    if (const size_t most = lowers + uppers + rates.columns(row).size();
        most > lower.column.size()) {
      for (SliceWriter::Entries* side : {&lower, &upper}) {
        side->column.resize(2 * most);
        side->value.resize(2 * most);
      }
    }
    const int32_t below = i - 1 + starts[i];
    const int32_t above = i + 1 - starts[i + 1];
    Rate near[3] = {0, 0, 0};
    double all = 0;
    double moving = 0;
    for (const uint32_t entry : rates.entries(row)) {
      const int32_t j = ordering.Place(rates.column[entry]);
      const auto value = static_cast<Rate>(source.scale * rates.value[entry]);
      all += rates.value[entry];
      moving += j != i ? value : 0;
      if (j < below) {
        lower.column[lowers] = j;
        lower.value[lowers++] = value;
      } else if (j > above) {
        upper.column[uppers] = j;
        upper.value[uppers++] = value;
      } else {
        near[j - i + 1] = value;
      }
    }
    lower.begin[i % kRows + 1] = lowers;
    upper.begin[i % kRows + 1] = uppers;
    near_[0][i] = near[0];
    near_[1][i] = near[2];
    row_sums_[i] =
        source.row_sums.empty() ? 1 - source.scale * all : source.row_sums[ordering.Row(i)];
    diagonal_[i] = row_sums_[i] + moving;
    inverse_[i] = 1 / diagonal_[i];
  };
  for (size_t first = begin; first < end; first += kRows) {
    const size_t count = std::min(end - first, kRows);
    for (size_t i = first; i < first + count; ++i) split(static_cast<int32_t>(i));
    for (const size_t side : {0, 1}) {
      auto& ends = sides[side].begin;
      std::fill(ends.begin() + count + 1, ends.end(), ends[count]);
      slices_[side][first / kRows] = writers[side].Write(static_cast<int32_t>(first), sides[side]);
    }
  }

  for (const size_t side : {0, 1}) {
    const SliceWriter& writer = writers[side];
    const size_t column = column_count_.fetch_add(writer.columns().size());
    const size_t value = value_count_.fetch_add(writer.values().size());
    if (column + writer.columns().size() > columns_.size() ||
        value + writer.values().size() > values_.size())
      continue;
    std::ranges::copy(writer.columns(), columns_.data() + column);
    std::ranges::copy(writer.values(), values_.data() + value);
    for (size_t first = begin; first < end; first += kRows) {
      slices_[side][first / kRows].column += column;
      slices_[side][first / kRows].value += value;
    }
  }
}

void Splitting::ResetPivots() {
  ForEach(size(), job_, [&](size_t i) { inverse_[i] = 1 / diagonal_[i]; });
}

template <typename Body>
void Splitting::Sweep(const Triangle& triangle, const Body& body) const {
  const auto walk = [&](size_t begin, size_t end) {
    while (begin < end) {
      job_.Poll();
      const size_t first = (triangle.lower ? begin : end - 1) / kRun * kRun;
      const TriangleRows rows{triangle, std::max(begin, first), std::min(end, first + kRun)};
      body(rows);
      triangle.lower ? begin = rows.end : end = rows.begin;
    }
  };
  if (!triangle.lower) walk(parts_.back(), size());
  const size_t parts = parts_.size() - 1;
  job_.For(parts, size() < kLeastShared ? parts : 1, [&](size_t begin, size_t end) {
    for (size_t part = begin; part < end; ++part) walk(parts_[part], parts_[part + 1]);
  });
  if (triangle.lower) walk(parts_.back(), size());
}

template <typename Visit>
void Splitting::Multiply(const Triangle& triangle, const double* x, const Visit& visit) const {
  Sweep(triangle, [&](const TriangleRows& rows) {
    std::array<double, kRun> product;
    MultiplyTriangle(rows, x, product.data());
    for (size_t i = rows.begin; i < rows.end; ++i) visit(i, product[i - rows.begin]);
  });
}

// Eliminating row j passes its entries of U, over its pivot, to each later row that leads to it.
void Splitting::Factorize(double share) {
  constexpr double kLeastPivot = 1e-15;  // Of the diagonal. A smaller one is only rounding.
  Array<double> passed(size(), 0);
  Sweep(lower_, [&](const TriangleRows& rows) {
    // A pivot loses its row's near entry times this.
    const auto lost_to = [&](size_t i, double upper, double inverse) {
      return (share * upper + (1 - share) * upper_.near[i]) * inverse;
    };
    const size_t before = rows.begin - 1;
    double lost = lower_.near[rows.begin] == 0
                      ? 0
                      : share * passed[before] + lost_to(before, 0, inverse_[before]);
    for (size_t i = rows.begin; i < rows.end; ++i) {
      double far = 0;
      double upper = upper_.near[i];
      if (share > 0) {
        lower_.ForEachFar(i, [&](int32_t j, double entry) { far += entry * passed[j]; });
        upper_.ForEachFar(i, [&](int32_t /*j*/, double entry) { upper += entry; });
      }
      const double pivot = diagonal_[i] - share * far - lower_.near[i] * lost;
      const double inverse = inverse_[i] =
          1 / (pivot > kLeastPivot * diagonal_[i] ? pivot : diagonal_[i]);
      passed[i] = upper * inverse;
      lost = lost_to(i, upper, inverse);
    }
  });
}

void Splitting::Forward(const double* b, double* x) const {
  Sweep(lower_, [&](const TriangleRows& rows) { Substitute(rows, inverse_.data(), b, x); });
}

// A = (D - L) + (D - U) - (2 D - diagonal).
void Splitting::Precondition(const double* v, double* step, double* product,
                             double* scratch) const {
  Sweep(upper_,
        [&](const TriangleRows& rows) { SubstituteScaled(rows, inverse_.data(), v, step); });
  Sweep(lower_, [&](const TriangleRows& rows) {
    SubstituteRest(rows, inverse_.data(), diagonal_.data(), v, step, scratch, product);
  });
}

double Splitting::ForwardNorm(const double* v) const {
  const auto part = [&](size_t begin, size_t end) {
    std::array<double, kRun> entries;
    MultiplyTriangle({lower_, begin, end}, v, entries.data());
    for (size_t i = begin; i < end; ++i) entries[i - begin] -= v[i] / inverse_[i];
    return Compare(nullptr, entries.data(), end - begin);
  };
  return job_.Sum(size(), kRun, part).norm();
}

// b - A x is U x.
void Splitting::Restrict(const double* x, const int32_t* group, double* sums) const {
  Multiply(upper_, x, [=](size_t i, double entry) {
    if (group[i] >= 0) sums[group[i]] += entry;
  });
}

// y solves (D - U) y = b + L x, so A y = b + L x - L y.
void Splitting::Backward(const double* b, const double* x, double* y, double* product) const {
  double* const right = product != nullptr ? product : y;
  Multiply(lower_, x, [=](size_t i, double entry) { right[i] = b[i] + entry; });
  Sweep(upper_, [&](const TriangleRows& rows) { Substitute(rows, inverse_.data(), right, y); });
  if (product != nullptr) Multiply(lower_, y, [=](size_t i, double entry) { product[i] -= entry; });
}

}  // namespace markval::numeric
