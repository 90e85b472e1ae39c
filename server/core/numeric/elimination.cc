#include "server/core/numeric/elimination.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "server/core/numeric/rounding.h"

namespace markval::numeric {

// The rows that are not yet eliminated.
class Elimination::Remainder {
 public:
  struct Entry {
    int32_t column;
    double rate;
  };
  struct Row {
    absl::InlinedVector<Entry, 3> entries;
    absl::InlinedVector<int32_t, 4> entering;  // May list rows that no longer lead here.
    double sum = 0;
    int32_t in_degree = 0;
    bool gone = false;
  };

  Remainder(const MMatrix& matrix, const Limits& limits, Job& job)
      : limits_(limits), rows_(matrix.size()), place_(matrix.size(), -1) {
    for (int32_t i = 0; i < std::ssize(rows_); ++i) {
      job.PollAt(i);
      Row& row = rows_[i];
      row.sum = matrix.RowSum(i);
      for (const uint32_t entry : matrix.rates.entries(i)) {
        const int32_t j = matrix.rates.column[entry];
        if (j != i) row.entries.push_back({j, matrix.scale * matrix.rates.value[entry]});
      }
      for (const Entry& entry : row.entries) Link(i, entry.column);
      Prune(row);
    }
    for (int32_t i = 0; i < std::ssize(rows_); ++i) {
      job.PollAt(i);
      Queue(i);
    }
  }

  // Takes out the row of least fill, with its small entries dropped.
  std::pair<int32_t, Row> Pop() {
    for (;;) {
      const auto [fill, k] = in_order() ? Candidate(INT64_MAX, taken_++) : queue_.top();
      if (!in_order()) queue_.pop();
      if (rows_[k].gone) continue;
      if (Fill(k) > fill) {
        Queue(k);
        continue;
      }
      Prune(rows_[k]);
      for (const Entry& entry : rows_[k].entries) --rows_[entry.column].in_degree;
      std::pair<int32_t, Row> taken(k, std::move(rows_[k]));
      rows_[k].entries.clear();
      rows_[k].gone = true;
      return taken;
    }
  }

  // Puts row k, which has been divided by its pivot, in place of column k in the other rows. Calls
  // `replaced(i, rate, width)` for each row i that had that column.
  template <typename Replaced>
  void Substitute(int32_t k, const Row& from, const Replaced& replaced) {
    const auto width = static_cast<int32_t>(from.entries.size());
    for (int32_t e = 0; e < width; ++e) place_[from.entries[e].column] = e;
    merged_into_.assign(width, -1);
    for (const int32_t i : from.entering) {
      Row& row = rows_[i];
      auto* const found = std::ranges::find(row.entries, k, &Entry::column);
      if (found == row.entries.end()) continue;
      const double rate = std::exchange(*found, row.entries.back()).rate;
      row.entries.pop_back();
      row.sum += rate * from.sum;
      for (Entry& entry : row.entries) {
        const int32_t e = place_[entry.column];
        if (e < 0) continue;
        entry.rate += rate * from.entries[e].rate;
        merged_into_[e] = i;
      }
      for (int32_t e = 0; e < width; ++e) {
        const auto [j, onward] = from.entries[e];
        if (merged_into_[e] == i || j == i) continue;
        row.entries.push_back({j, rate * onward});
        Link(i, j);
      }
      if (row.entries.size() / 2 > limits_.widest) Prune(row);
      replaced(i, rate, row.entries.size());
      if (width <= 1) Queue(i);
    }
    for (const Entry& entry : from.entries) {
      place_[entry.column] = -1;
      Queue(entry.column);
    }
  }

 private:
  int64_t Fill(int32_t k) const { return rows_[k].in_degree * std::ssize(rows_[k].entries); }
  // So few rows make little fill in any order.
  bool in_order() const {
    constexpr size_t kFewRows = 64;
    return rows_.size() <= kFewRows;
  }
  void Queue(int32_t k) {
    if (!in_order()) queue_.emplace(Fill(k), k);
  }
  void Link(int32_t from, int32_t to) {
    rows_[to].entering.push_back(from);
    ++rows_[to].in_degree;
  }

  // A dropped entry joins the row sum, so the diagonal stays as it was.
  void Prune(Row& row) {
    if (limits_.negligible == 0 && row.entries.size() <= limits_.widest) return;
    std::ranges::sort(row.entries, std::greater(), [](const Entry& e) { return std::abs(e.rate); });
    double pivot = row.sum;
    for (const Entry& entry : row.entries) pivot += entry.rate;
    while (
        row.entries.size() > limits_.widest ||
        (!row.entries.empty() && std::abs(row.entries.back().rate) < limits_.negligible * pivot)) {
      row.sum += row.entries.back().rate;
      --rows_[row.entries.back().column].in_degree;
      row.entries.pop_back();
    }
  }

  const Limits limits_;
  std::vector<Row> rows_;
  std::vector<int32_t> place_;  // Of each column in the row being substituted, or -1.
  std::vector<int32_t>
      merged_into_;  // For each entry of that row, the last row that had its column.
  using Candidate = std::pair<int64_t, int32_t>;  // A fill, which may be out of date, and its row.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue_;
  int32_t taken_ = 0;
};

Elimination::Elimination(const MMatrix& matrix, const Limits& limits, Job& job) : job_(job) {
  constexpr double kLeastPivot = 1e-300;
  constexpr double kWorkToAPoll = 1 << 14;
  Remainder remainder(matrix, limits, job);
  order_.reserve(matrix.size());
  pivot_.reserve(matrix.size());
  for (SparseRows* factor : {&lower_, &upper_}) {
    factor->begin.reserve(matrix.size() + 1);
    factor->column.reserve(matrix.rates.column.size());
    factor->value.reserve(matrix.rates.column.size());
  }
  for (double next_poll = kWorkToAPoll; order_.size() < matrix.size();) {
    auto [k, row] = remainder.Pop();
    double pivot = row.sum;
    for (const Remainder::Entry& entry : row.entries) pivot += entry.rate;
    // Underflow would void the bound on the error.
    if (!(pivot > kLeastPivot)) roundings_ = HUGE_VAL;
    pivot = std::max(pivot, kLeastPivot);
    order_.push_back(k);
    pivot_.push_back(pivot);
    row.sum /= pivot;
    for (Remainder::Entry& entry : row.entries) upper_.Append(entry.column, entry.rate /= pivot);
    upper_.EndRow();
    const auto width = static_cast<double>(row.entries.size());
    remainder.Substitute(k, row, [&](int32_t i, double rate, size_t own_width) {
      lower_.Append(i, rate);
      work_ += width + static_cast<double>(own_width);
      roundings_ += 3;
    });
    lower_.EndRow();
    work_ += width + 1;
    roundings_ += 2 * width + 4;
    if (work_ > limits.work) return;
    if (work_ < next_poll) continue;
    next_poll = work_ + kWorkToAPoll;
    job.Poll();
  }
  finished_ = true;
}

void Elimination::Solve(const double* b, double* y) const {
  std::copy_n(b, order_.size(), y);
  for (size_t step = 0; step < order_.size(); ++step) {
    job_.PollAt(step + 1);
    const double own = y[order_[step]] /= pivot_[step];
    for (const uint32_t e : lower_.entries(step)) y[lower_.column[e]] += lower_.value[e] * own;
  }
  for (size_t step = order_.size(); step-- > 0;) y[order_[step]] += upper_.Times(step, y);
}

// By the matrix-tree theorem, an entry of y is a ratio of two sums of positive products, each with
// one factor from every row. So changing one row's numbers by a relative e changes it by at most 2
// e (O'Cinneide 1993). Each step is exact for rows so changed: its own by the rounding of its
// pivot, the division and its back substitution, and each row that it updates by a product and a
// sum.
double Elimination::RelativeError(double input_error) const {
  return std::expm1(
      3 * (roundings_ * kUnitRoundoff + static_cast<double>(order_.size()) * input_error));
}

}  // namespace markval::numeric
