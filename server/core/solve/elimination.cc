#include "server/core/solve/elimination.h"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <queue>
#include <utility>

namespace markval {

Elimination::Elimination(const SparseRows& transitions, double gamma, Job& job)
    : job_(job), rank_(transitions.size()), pivot_(transitions.size()) {
  const int32_t size = transitions.size();
  std::vector<Eigen::Triplet<float>> entries;
  for (int32_t i = 0; i < size; ++i) {
    job.PollAt(i);
    entries.emplace_back(i, i, 1);
    for (const int32_t j : transitions.columns(i)) entries.emplace_back(i, j, 1);
  }
  Eigen::SparseMatrix<float> pattern(size, size);
  pattern.setFromTriplets(entries.begin(), entries.end());
  Eigen::PermutationMatrix<Eigen::Dynamic> order;
  Eigen::AMDOrdering<int>()(pattern, order);
  order_.assign(order.indices().begin(), order.indices().end());
  for (int32_t i = 0; i < size; ++i) rank_[order_[i]] = i;
  // Where all is negligible, only the diagonal is left, which always fits.
  for (const double negligible : {0.0, 1e-6, 1e-3, HUGE_VAL}) {
    if (Factorise(transitions, gamma, negligible)) return;
  }
}

bool Elimination::Factorise(const SparseRows& transitions, double gamma, double negligible) {
  const size_t most_entries = std::min<size_t>(16 * transitions.column.size() + (1 << 22), 1 << 30);
  lower_ = {};
  upper_ = {};
  size_t work = 0;
  Array<double> row(order_.size(), 0);  // Never negative, so zero means absent.
  std::priority_queue<int32_t, std::vector<int32_t>, std::greater<>> columns;
  const auto add = [&](int32_t column, double value) {
    if (row[column] == 0 && value > 0) columns.push(column);
    row[column] += value;
  };
  for (int32_t i = 0; i < std::ssize(order_); ++i) {
    for (const uint32_t entry : transitions.entries(order_[i])) {
      add(rank_[transitions.column[entry]], gamma * transitions.value[entry]);
    }
    pivot_[i] = 1;
    for (; !columns.empty(); columns.pop()) {
      const int32_t k = columns.top();
      const double value = std::exchange(row[k], 0);
      if (k == i) pivot_[i] = std::max(1 - value, (1 - gamma) / 2);
      if (k == i || value <= negligible * (k > i ? pivot_[i] : 1)) continue;
      SparseRows& part = k < i ? lower_ : upper_;
      part.column.push_back(k);
      part.value.push_back(k < i ? value : value / pivot_[i]);
      if (k > i) continue;
      for (const uint32_t e : upper_.entries(k)) add(upper_.column[e], value * upper_.value[e]);
      work += upper_.columns(k).size();
    }
    lower_.begin.push_back(lower_.column.size());
    upper_.begin.push_back(upper_.column.size());
    job_.Poll();
    if (lower_.column.size() + upper_.column.size() > most_entries || work > 256 * most_entries)
      return false;
  }
  return true;
}

void Elimination::Solve(const double* b, double* y) const {
  Array<double> x(order_.size());
  const auto times = [&](const SparseRows& rows, size_t i) {
    job_.PollAt(i);
    double sum = 0;
    for (const uint32_t entry : rows.entries(i)) sum += rows.value[entry] * x[rows.column[entry]];
    return sum;
  };
  for (size_t i = 0; i < x.size(); ++i) x[i] = (b[order_[i]] + times(lower_, i)) / pivot_[i];
  for (size_t i = x.size(); i-- > 0;) y[order_[i]] = x[i] += times(upper_, i);
}

}  // namespace markval
