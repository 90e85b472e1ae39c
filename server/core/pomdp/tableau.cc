#include "server/core/pomdp/tableau.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "server/core/numeric/dense.h"

namespace markval::pomdp {

void Tableau::Reset(View<double> limits) {
  rows_ = limits.size();
  values_.assign(limits.begin(), limits.end());
  values_.push_back(0);
  columns_.clear();
  nonbasic_.clear();
  place_.resize(rows_);
  std::iota(place_.begin(), place_.end(), 0);
  basic_.resize(rows_);
  std::ranges::transform(place_, basic_.begin(), std::bit_not());
  work_ = 0;
}

void Tableau::AddColumn(int32_t name, View<double> entries, double objective) {
  columns_.resize(columns_.size() + rows_ + 1, 0);
  double* const column = Column(nonbasic_.size());
  nonbasic_.push_back(name);
  column[rows_] = -objective;
  for (size_t row = 0; row < rows_; ++row) {
    if (place_[row] >= 0) {
      column[place_[row]] += entries[row];
    } else if (entries[row] != 0) {
      numeric::AddMultiple(entries[row], Column(~place_[row]), rows_ + 1, column);
      work_ += rows_ / 2;
    }
  }
}

void Tableau::Pivot(size_t row, size_t column) {
  // Adding entry `row` of any other column times this one updates all of that.
  double* const pivots = Column(column);
  const double inverse = 1 / pivots[row];
  for (size_t i = 0; i <= rows_; ++i) pivots[i] *= -inverse;
  pivots[row] = inverse;
  const auto update = [&](double* other) {
    if (other[row] != 0)
      numeric::AddMultiple(std::exchange(other[row], 0), pivots, rows_ + 1, other);
  };
  for (size_t j = 0; j < nonbasic_.size(); ++j) {
    if (j != column) update(Column(j));
  }
  update(values_.data());
  std::swap(basic_[row], nonbasic_[column]);
  if (basic_[row] < 0) place_[~basic_[row]] = static_cast<int32_t>(row);
  if (nonbasic_[column] < 0) place_[~nonbasic_[column]] = ~static_cast<int32_t>(column);
  work_ += (nonbasic_.size() + 8) * (rows_ + 16) / 2;
}

void Tableau::Optimise(int pivots) {
  for (; pivots > 0; --pivots) {
    size_t column = 0;
    for (size_t j = 1; j < nonbasic_.size(); ++j) {
      if (Column(j)[rows_] < Column(column)[rows_]) column = j;
    }
    const double* const entries = Column(column);
    if (entries[rows_] > -1e-10) break;
    // The margin favours large pivots among rows that nearly tie.
    size_t row = rows_;
    double step = HUGE_VAL;
    for (size_t i = 0; i < rows_; ++i) {
      const double room = std::max(values_[i], 0.0) + 1e-13;
      if (entries[i] > 1e-9 && room < step * entries[i])
        std::tie(row, step) = std::pair(i, room / entries[i]);
    }
    if (row == rows_) break;
    Pivot(row, column);
  }
  size_t kept = 0;
  for (size_t j = 0; j < nonbasic_.size(); ++j) {
    if (nonbasic_[j] >= 0) continue;
    if (kept < j) std::copy_n(Column(j), rows_ + 1, Column(kept));
    nonbasic_[kept] = nonbasic_[j];
    place_[~nonbasic_[j]] = ~static_cast<int32_t>(kept++);
  }
  nonbasic_.resize(kept);
  columns_.resize(kept * (rows_ + 1));
}

}  // namespace markval::pomdp
