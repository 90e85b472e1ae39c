#include "server/core/numeric/band.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

namespace markval::numeric {
namespace {

// For each entry and row that has been read, so many updates may be made and entries kept.
constexpr size_t kMostUpdates = 16;
constexpr size_t kMostFill = 2;
constexpr size_t kAllowance = 256;  // Entries, so that one wide row does not end the attempt.
constexpr double kWorkOfAnEntry = 10;

}  // namespace

std::optional<BandFactors> BandFactors::Of(const RowMix& matrix, double gamma, double& work,
                                           Job& job) {
  for (const bool reversed : {true, false}) {
    BandFactors factors(matrix.size(), reversed);
    if (factors.Factorize(matrix, gamma, work, job)) return factors;
  }
  return std::nullopt;
}

// Each row in turn has the earlier rows that it leads to put in their place, the first first.
bool BandFactors::Factorize(const RowMix& matrix, double gamma, double& work, Job& job) {
  constexpr double kAbsent = -HUGE_VAL;
  Array<double> rate(last_ + 1, kAbsent);  // Of the row at hand.
  Array<double> stopping;                  // Each earlier row's sum, over its pivot.
  std::vector<int32_t> earlier;            // A heap.
  std::vector<int32_t> later;
  size_t read = kAllowance;
  size_t updates = 0;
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
    while (!earlier.empty() && updates <= kMostUpdates * read) {
      std::ranges::pop_heap(earlier, std::greater());
      const int32_t k = earlier.back();
      earlier.pop_back();
      const double own = std::exchange(rate[k], kAbsent);
      lower_.Append(k, own);
      sum += own * stopping[k];
      updates += upper_.columns(k).size() + 1;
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
    narrow = pivot > 0 && updates <= kMostUpdates * read && entries() <= kMostFill * (read + 1);
    ++read;
  }
  work += kWorkOfAnEntry * static_cast<double>(read) + 2 * static_cast<double>(updates);
  return narrow;
}

void BandFactors::AddSolution(View<double> b, std::span<double> x) const {
  Array<double> y(b.size());
  for (size_t i = 0; i <= last_; ++i)
    y[i] = (b[Place(i)] + lower_.Times(i, y.data())) * inverse_pivot_[i];
  for (size_t i = last_ + 1; i-- > 0;) x[Place(i)] += y[i] += upper_.Times(i, y.data());
}

}  // namespace markval::numeric
