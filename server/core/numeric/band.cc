#include "server/core/numeric/band.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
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
  return 60 * rows + 7 * entries + 1.3 * updates;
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
  constexpr double kWorkOfAFullColumn = 3;  // Beside one in a run.
  constexpr double kFull = 0.12;            // Of the rows. One of the sample stands for less.
  double below = 0;                         // The mean distance of a row's first entry,
  double before = 0;                        // and the mean number of its entries on that side.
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
  const double upper = full + above;
  const double entries = size * (lower + upper);
  if (entries > kMostFill * size * (sample.entries + 1) + kAllowance)
    return {reversed, HUGE_VAL, 0};
  return {
      reversed,
      size * Work(1, sample.entries + lower + upper, lower * (above + kWorkOfAFullColumn * full)),
      entries};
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

// The row at hand. Entries near the diagonal are taken as a dense run, and the rest are listed.
class BandFactors::Row {
 public:
  explicit Row(size_t size) : rate_(size, 0) {}

  void Begin(int32_t i) { i_ = first_ = last_ = i; }

  void Add(int32_t column, double more) {
    if (std::abs(column - i_) <= kNear) {
      first_ = std::min(first_, column);
      last_ = std::max(last_, column);
    } else if (rate_[column] == 0) {
      (column < i_ ? earlier_ : later_).push_back(column);
      if (column < i_) std::ranges::push_heap(earlier_, std::greater());
    }
    rate_[column] += more;
  }

  // Puts in place of each earlier row its row of U, the first first. Calls `visit(row, rate)`.
  template <typename Visit>
  void Eliminate(const SparseRows& upper, View<uint8_t> run, const Visit& visit) {
    const auto eliminate = [&](int32_t k, int32_t dense) {
      const double own = std::exchange(rate_[k], 0);
      if (own == 0) return;
      visit(k, own);
      const double* const value = upper.values(k).data();
      double* const next = &rate_[k + 1];
      for (int32_t e = 0; e < dense; ++e) next[e] += own * value[e];
      last_ = std::max(last_, k + dense);
      for (uint32_t e = upper.begin[k] + dense; e < upper.begin[k + 1]; ++e)
        Add(upper.column[e], own * upper.value[e]);
    };
    while (!earlier_.empty()) {
      std::ranges::pop_heap(earlier_, std::greater());
      const int32_t k = earlier_.back();
      earlier_.pop_back();
      eliminate(k, 0);
    }
    for (int32_t k = first_; k < i_; ++k) eliminate(k, run[k]);
    rate_[i_] = 0;
  }

  // Moves what is left to a new row of U, and returns the length of its run.
  uint8_t MoveTo(SparseRows& upper) {
    for (int32_t j = i_ + 1; j <= last_; ++j) upper.Append(j, std::exchange(rate_[j], 0));
    for (const int32_t j : later_) upper.Append(j, std::exchange(rate_[j], 0));
    upper.EndRow();
    later_.clear();
    return last_ - i_;
  }

 private:
  static constexpr int32_t kNear = 127;

  Array<double> rate_;
  int32_t i_ = 0;
  int32_t first_ = 0;  // The ends of the run.
  int32_t last_ = 0;
  std::vector<int32_t> earlier_;  // A heap.
  std::vector<int32_t> later_;
};

bool BandFactors::Factorize(const RowMix& matrix, double gamma, const Plan& plan, double& work,
                            Job& job) {
  constexpr double kOverrun = 2;      // Of the work planned for the rows so far.
  constexpr double kHeadStart = 0.1;  // Of all, so that a few dear rows do not end the attempt.
  const size_t size = last_ + 1;
  Row row(size);
  Array<double> stopping;  // Each earlier row's sum, over its pivot.
  for (Array<double>* column : {&stopping, &inverse_pivot_}) column->reserve(size);
  run_.reserve(size);
  for (SparseRows* factor : {&lower_, &upper_}) {
    factor->begin.reserve(size + 1);
    factor->column.reserve(static_cast<size_t>(plan.entries));
    factor->value.reserve(factor->column.capacity());
  }
  size_t read = 0;
  size_t updates = 0;
  const auto spent = [&] {
    return Work(static_cast<double>(stopping.size()), static_cast<double>(read + entries()),
                static_cast<double>(updates));
  };
  const double pace = kOverrun * plan.work / static_cast<double>(size);
  bool narrow = true;
  for (int32_t i = 0; narrow && std::cmp_less(i, size); ++i) {
    job.PollAt(i);
    row.Begin(i);
    double mass = 0;
    const SparseRows& stored = matrix.stored();
    matrix.ForEachTerm(Place(i), [&](size_t term, double weight) {
      read += stored.columns(term).size();
      for (const uint32_t e : stored.entries(term)) {
        mass += weight * stored.value[e];
        row.Add(static_cast<int32_t>(Place(stored.column[e])), gamma * weight * stored.value[e]);
      }
    });
    double sum = 1 - gamma * mass;
    row.Eliminate(upper_, run_, [&](int32_t k, double rate) {
      lower_.Append(k, rate);
      sum += rate * stopping[k];
      updates += upper_.columns(k).size();
    });
    lower_.EndRow();
    run_.push_back(row.MoveTo(upper_));
    const std::span later(upper_.value.begin() + upper_.begin[i], upper_.value.end());
    const double pivot = std::reduce(later.begin(), later.end(), sum);
    const double inverse = inverse_pivot_.emplace_back(1 / pivot);
    stopping.push_back(sum * inverse);
    for (double& value : later) value *= inverse;
    narrow = pivot > 0 && spent() <= pace * i + kHeadStart * plan.work;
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
