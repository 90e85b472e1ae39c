#include "server/core/numeric/band.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace markval::numeric {
namespace {

// For each entry and row, the factors may have so many entries, and in all so many more.
constexpr double kMostFill = 2;
constexpr double kAllowance = 1e6;

// In entries of a product, which all workers share. These are fitted to timings on two cores.
double Work(double rows, double entries, double updates) {
  return 40 * rows + 12 * entries + 5 * updates;
}

// What some rows show. They are evenly spread, with more near the ends, where a cycle closes.
struct Sample {
  struct Row {
    int32_t number;
    double share;  // Of all rows, that it stands for.
    std::vector<int32_t> columns;
  };

  explicit Sample(const RowMix& matrix) {
    constexpr int32_t kEven = 13;  // A prime, so that they do not line up on a grid.
    constexpr int32_t kGrowth = 8;
    const int32_t step = std::max(matrix.size() / kEven, 1);
    for (int32_t row = step / 2; row < matrix.size(); row += step) Add(matrix, row, step);
    for (int32_t distance = kGrowth; distance < step / 2; distance *= kGrowth) {
      for (const int32_t row : {distance, matrix.size() - distance}) Add(matrix, row, distance);
    }
  }

  void Add(const RowMix& matrix, int32_t row, double count) {
    Row& own = rows.emplace_back(row, count / matrix.size());
    matrix.ForEachColumn(row, [&](int32_t column) { own.columns.push_back(column); });
    entries += own.share * static_cast<double>(own.columns.size());
    std::ranges::sort(own.columns);
    own.columns.erase(std::ranges::unique(own.columns).begin(), own.columns.end());
    for (const int32_t column : own.columns) share_with[column] += own.share;
  }

  std::vector<Row> rows;
  absl::flat_hash_map<int32_t, double> share_with;  // Each column.
  double entries = 0;                               // To a row.
};

// Where entries lie on both sides of the diagonal, the band between the farthest fills in. A full
// column above the diagonal adds one entry to each row, however far away it is.
BandFactors::Plan PlanFor(const Sample& sample, double size, bool reversed) {
  constexpr double kFull = 0.12;  // Of the rows. One of the sample stands for less.
  double below = 0;               // The mean distance of a row's first entry,
  double before = 0;              // and the mean number of its entries on that side.
  double above = 0;
  double full = 0;
  for (const auto& [row, share, columns] : sample.rows) {
    int32_t first = 0;
    int32_t last = 0;
    for (const int32_t column : columns) {
      const int32_t offset = reversed ? row - column : column - row;
      const bool common = offset > 0 && sample.share_with.at(column) > kFull;
      before += offset < 0 ? share : 0;
      full += common ? share : 0;
      first = std::min(first, offset);
      last = std::max(last, common ? 0 : offset);
    }
    below -= first * share;
    above += last * share;
  }
  const double lower = above > 0 ? below : before;
  const double upper = full + (below > 0 ? above : sample.entries);
  const double entries = size * (lower + upper);
  if (entries > kMostFill * size * (sample.entries + 1) + kAllowance)
    return {reversed, HUGE_VAL, 0};
  return {reversed, size * Work(1, sample.entries + lower + upper, lower * upper), entries};
}

}  // namespace

BandFactors::Plan BandFactors::Forecast(const RowMix& matrix) {
  const Sample sample(matrix);
  return std::ranges::min(
      {PlanFor(sample, matrix.size(), true), PlanFor(sample, matrix.size(), false)}, {},
      &Plan::work);
}

std::optional<BandFactors> BandFactors::Of(const RowMix& matrix, double gamma, const Plan& plan,
                                           double& work, Job& job) {
  BandFactors factors(matrix.size(), plan.reversed);
  if (!factors.Factorize(matrix, gamma, plan, work, job)) return std::nullopt;
  return factors;
}

// Each row in turn has the earlier rows that it leads to put in their place, the first first.
bool BandFactors::Factorize(const RowMix& matrix, double gamma, const Plan& plan, double& work,
                            Job& job) {
  constexpr double kOverrun = 2;      // Of the work planned for the rows so far.
  constexpr double kHeadStart = 0.1;  // Of all, so that a few dear rows do not end the attempt.
  constexpr double kAbsent = -HUGE_VAL;
  Array<double> rate(last_ + 1, kAbsent);  // Of the row at hand.
  Array<double> stopping;                  // Each earlier row's sum, over its pivot.
  std::vector<int32_t> earlier;            // A heap.
  std::vector<int32_t> later;
  for (Array<double>* column : {&stopping, &inverse_pivot_}) column->reserve(rate.size());
  for (SparseRows* factor : {&lower_, &upper_}) {
    factor->begin.reserve(rate.size() + 1);
    factor->column.reserve(static_cast<size_t>(plan.entries));
    factor->value.reserve(factor->column.capacity());
  }
  size_t read = 0;
  size_t updates = 0;
  const auto spent = [&] {
    return Work(static_cast<double>(stopping.size()), static_cast<double>(read + entries()),
                static_cast<double>(updates));
  };
  bool narrow = true;
  for (int32_t i = 0; narrow && std::cmp_less_equal(i, last_); ++i) {
    job.PollAt(i);
    const auto add = [&](int32_t j, double more) {
      if (rate[j] != kAbsent) {
        rate[j] += more;
      } else if (j != i) {
        rate[j] = more;
        (j < i ? earlier : later).push_back(j);
        if (j < i) std::ranges::push_heap(earlier, std::greater());
      }
    };
    double mass = 0;
    const SparseRows& stored = matrix.stored();
    matrix.ForEachTerm(Place(i), [&](size_t row, double weight) {
      read += stored.columns(row).size();
      for (const uint32_t e : stored.entries(row)) {
        mass += weight * stored.value[e];
        add(static_cast<int32_t>(Place(stored.column[e])), gamma * weight * stored.value[e]);
      }
    });
    double sum = 1 - gamma * mass;
    while (!earlier.empty()) {
      std::ranges::pop_heap(earlier, std::greater());
      const int32_t k = earlier.back();
      earlier.pop_back();
      const double own = std::exchange(rate[k], kAbsent);
      lower_.Append(k, own);
      sum += own * stopping[k];
      updates += upper_.columns(k).size();
      for (const uint32_t e : upper_.entries(k)) add(upper_.column[e], own * upper_.value[e]);
    }
    lower_.EndRow();
    double pivot = sum;
    for (const int32_t j : later) pivot += rate[j];
    inverse_pivot_.push_back(1 / pivot);
    stopping.push_back(sum / pivot);
    for (const int32_t j : later) upper_.Append(j, std::exchange(rate[j], kAbsent) / pivot);
    upper_.EndRow();
    later.clear();
    narrow = pivot > 0 &&
             spent() <= (kOverrun * i / static_cast<double>(rate.size()) + kHeadStart) * plan.work;
  }
  work += spent();
  return narrow;
}

void BandFactors::AddSolution(View<double> b, std::span<double> x) const {
  Array<double> y(b.size());
  for (size_t i = 0; i <= last_; ++i)
    y[i] = (b[Place(i)] + lower_.Times(i, y.data())) * inverse_pivot_[i];
  for (size_t i = last_ + 1; i-- > 0;) x[Place(i)] += y[i] += upper_.Times(i, y.data());
}

}  // namespace markval::numeric
