#include "server/core/numeric/lu.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/numeric/dense.h"
#include "server/core/numeric/dissection.h"

namespace markval::numeric {
namespace {

// For each entry and row, the factors may have so many entries, and in all so many more.
constexpr double kMostFill = 2;
constexpr double kAllowance = 1e6;

constexpr double kOverrun = 2;  // Of a plan, before it is given up.
constexpr size_t kListed = 4;   // An update of a listed entry costs as much as so many in a run.

double MostEntries(const RowMix& matrix) {
  return kOverrun *
         (kMostFill * static_cast<double>(matrix.entries() + matrix.size()) + kAllowance);
}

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
LuFactors::Plan PlanFor(const Sample& sample, double size, bool reversed) {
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

LuFactors::Plan LuFactors::OfBand(const RowMix& matrix) {
  const Sample sample(matrix);
  return std::ranges::min(
      {PlanFor(sample, matrix.size(), true), PlanFor(sample, matrix.size(), false)}, {},
      &Plan::work);
}

LuFactors::Plan LuFactors::OfLittleFill(double rows, double entries, bool reversed) {
  constexpr double kFill = 2;  // Entries to a row of U.
  const double factors = entries + kFill * rows;
  const double work = Work(rows, entries + factors, kFill * kListed * entries);
  return {reversed, work, factors, nullptr, /*hopeful=*/true};
}

std::optional<LuFactors::Plan> LuFactors::OfDissection(const RowMix& matrix, double most,
                                                       Job& job) {
  // A grid with a first separator of k rows takes about so many times k^2 entries, and k^3 updates.
  constexpr double kEntriesOfAGrid = 40;
  constexpr double kUpdatesOfAGrid = 8;
  const auto entries = static_cast<double>(matrix.entries());
  const double widest = std::min(std::sqrt(MostEntries(matrix) / kEntriesOfAGrid),
                                 std::cbrt(most / Work(0, 0, kUpdatesOfAGrid)));
  std::optional<Ordering> order = NestedDissection(matrix, static_cast<size_t>(widest), job);
  if (!order) return std::nullopt;
  return Plan{false, most / kOverrun, entries, std::make_shared<const Ordering>(*std::move(order))};
}

std::optional<LuFactors> LuFactors::Of(const RowMix& matrix, double gamma, const Plan& plan,
                                       double& work, Job& job) {
  LuFactors factors(matrix.size(), plan);
  if (!factors.Factorize(matrix, gamma, plan, work, job)) return std::nullopt;
  return factors;
}

// The row at hand. In a band, entries near the diagonal are taken as a dense run. The rest are
// listed.
class LuFactors::Row {
 public:
  Row(size_t size, const Plan& plan) : near_(Near(size, plan)), rate_(size, 0) {}

  void Begin(int32_t i) { i_ = first_ = last_ = i; }

  void Add(int32_t column, double more) {
    if (std::abs(column - i_) <= near_) {
      first_ = std::min(first_, column);
      last_ = std::max(last_, column);
    } else if (rate_[column] == 0) {
      (column < i_ ? earlier_ : later_).push_back(column);
      if (column < i_) std::ranges::push_heap(earlier_, std::greater());
    }
    rate_[column] += more;
  }

  // Puts in place of each earlier row its row of U, the first first. Calls `visit(row, rate)`, and
  // returns the updates that this took, as if all were in runs.
  template <typename Visit>
  size_t Eliminate(const LuFactors& factors, const Visit& visit) {
    const SparseRows& upper = factors.upper_;
    size_t updates = 0;
    while (!earlier_.empty()) {
      std::ranges::pop_heap(earlier_, std::greater());
      const int32_t k = earlier_.back();
      earlier_.pop_back();
      if (rate_[k] == 0) continue;
      const View<int32_t> column = upper.columns(k);
      if (k + 1 >= first_ || !factors.continues_[k + 1]) {
        const double own = std::exchange(rate_[k], 0);
        visit(k, own);
        for (const uint32_t e : upper.entries(k)) Add(upper.column[e], own * upper.value[e]);
        updates += (kListed + 1) * column.size();
        continue;
      }
      // The rows of a supernode are summed densely, and then spread once (Demmel et al. 1999).
      sum_.assign(column.size(), 0);
      size_t taken = 0;
      for (int32_t j = k;; ++j, ++taken) {
        const double own = std::exchange(rate_[j], 0) + (taken > 0 ? sum_[taken - 1] : 0);
        visit(j, own);
        AddMultiple(own, upper.values(j).data(), upper.values(j).size(), sum_.data() + taken);
        updates += column.size() - taken;
        if (j + 1 >= first_ || !factors.continues_[j + 1]) break;
      }
      for (size_t e = taken; e < column.size(); ++e) Add(column[e], sum_[e]);
      updates += kListed * (column.size() - taken);
    }
    for (int32_t k = first_; k < i_; ++k) {
      const double own = std::exchange(rate_[k], 0);
      if (own == 0) continue;
      visit(k, own);
      const int32_t dense = factors.run_[k];
      const double* const value = upper.values(k).data();
      double* const next = &rate_[k + 1];
      for (int32_t e = 0; e < dense; ++e) next[e] += own * value[e];
      last_ = std::max(last_, k + dense);
      for (uint32_t e = upper.begin[k] + dense; e < upper.begin[k + 1]; ++e)
        Add(upper.column[e], own * upper.value[e]);
      updates += upper.columns(k).size();
    }
    rate_[i_] = 0;
    return updates;
  }

  // Moves what is left to a new row of U.
  void MoveTo(LuFactors& factors) {
    SparseRows& upper = factors.upper_;
    for (int32_t j = i_ + 1; j <= last_; ++j) upper.Append(j, std::exchange(rate_[j], 0));
    if (near_ == 0) std::ranges::sort(later_);
    for (const int32_t j : later_) upper.Append(j, std::exchange(rate_[j], 0));
    upper.EndRow();
    later_.clear();
    factors.run_.push_back(last_ - i_);
    const View<int32_t> above = i_ > 0 && near_ == 0 ? upper.columns(i_ - 1) : View<int32_t>();
    factors.continues_.push_back(!above.empty() && above[0] == i_ &&
                                 std::ranges::equal(above.subspan(1), upper.columns(i_)));
  }

 private:
  // How far a run reaches from the diagonal. Were that far beyond the band, a full column would
  // lengthen the runs of all the rows near it.
  static int32_t Near(size_t size, const Plan& plan) {
    constexpr double kBands = 4;
    constexpr double kFarthest = 127;
    const double band = plan.entries / static_cast<double>(size);
    return plan.order ? 0 : static_cast<int32_t>(std::min(1 + kBands * band, kFarthest));
  }

  const int32_t near_;
  Array<double> rate_;
  int32_t i_ = 0;
  int32_t first_ = 0;  // The ends of the run.
  int32_t last_ = 0;
  std::vector<int32_t> earlier_;  // A heap.
  std::vector<int32_t> later_;
  std::vector<double> sum_;
};

bool LuFactors::Factorize(const RowMix& matrix, double gamma, const Plan& plan, double& work,
                          Job& job) {
  // Shares of all the work, so that a few dear rows do not end the attempt.
  constexpr double kHeadStart = 0.1;
  constexpr double kMostSavedByAHope = 0.02;
  const size_t size = last_ + 1;
  Row row(size, plan);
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
  const double most_entries = std::max(MostEntries(matrix), kOverrun * plan.entries);
  double allowed = kHeadStart * plan.work;
  bool narrow = true;
  for (int32_t i = 0; narrow && std::cmp_less(i, size); ++i) {
    job.PollAt(i);
    row.Begin(i);
    double mass = 0;
    const SparseRows& stored = matrix.stored();
    matrix.ForEachTerm(RowAt(i), [&](size_t term, double weight) {
      read += stored.columns(term).size();
      for (const uint32_t e : stored.entries(term)) {
        mass += weight * stored.value[e];
        row.Add(static_cast<int32_t>(Place(stored.column[e])), gamma * weight * stored.value[e]);
      }
    });
    double sum = 1 - gamma * mass;
    updates += row.Eliminate(*this, [&](int32_t k, double rate) {
      lower_.Append(k, rate);
      sum += rate * stopping[k];
    });
    lower_.EndRow();
    row.MoveTo(*this);
    const std::span later(upper_.value.begin() + upper_.begin[i], upper_.value.end());
    const double pivot = std::reduce(later.begin(), later.end(), sum);
    const double inverse = inverse_pivot_.emplace_back(1 / pivot);
    stopping.push_back(sum * inverse);
    for (double& value : later) value *= inverse;
    narrow = pivot > 0 && spent() <= allowed && static_cast<double>(entries()) <= most_entries;
    allowed += pace;
    if (plan.hopeful) allowed = std::min(allowed, spent() + pace + kMostSavedByAHope * plan.work);
  }
  work += spent();
  return narrow;
}

void LuFactors::AddSolution(View<double> b, std::span<double> x) const {
  Array<double> y(b.size());
  for (size_t i = 0; i <= last_; ++i)
    y[i] = (b[RowAt(i)] + lower_.Times(i, y.data())) * inverse_pivot_[i];
  for (size_t i = last_ + 1; i-- > 0;) x[RowAt(i)] += y[i] += upper_.Times(i, y.data());
}

}  // namespace markval::numeric
