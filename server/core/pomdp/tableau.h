#ifndef MARKVAL_SERVER_CORE_POMDP_TABLEAU_H_
#define MARKVAL_SERVER_CORE_POMDP_TABLEAU_H_

#include <cstdint>
#include <vector>

#include "server/core/base/array.h"

namespace markval::pomdp {

// The simplex method for: maximise c x, where A x <= b, x >= 0 and b >= 0, with columns that come a
// few at a time. Only the columns outside the basis are stored. Entries should be of order 1.
class Tableau {
 public:
  void Reset(View<double> limits);
  // `name` is not negative.
  void AddColumn(int32_t name, View<double> entries, double objective);
  // Pivots to the optimum, or so many times. It then drops the columns that are not in use.
  void Optimise(int pivots);

  // What one more unit of a row's limit would add to the objective.
  double Price(size_t row) const { return place_[row] < 0 ? Column(~place_[row])[rows_] : 0; }
  // Calls `visit(name, x)` for each column in use.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (size_t row = 0; row < rows_; ++row) {
      if (basic_[row] >= 0 && values_[row] > 0) visit(basic_[row], values_[row]);
    }
  }
  int64_t work() const { return work_; }

 private:
  const double* Column(size_t j) const { return &columns_[j * (rows_ + 1)]; }
  double* Column(size_t j) { return &columns_[j * (rows_ + 1)]; }
  void Pivot(size_t row, size_t column);

  size_t rows_ = 0;
  // The objective's row comes last in each. The slack of row r is named by its complement.
  std::vector<double> values_;
  std::vector<double> columns_;
  std::vector<int32_t> basic_;     // For each row.
  std::vector<int32_t> nonbasic_;  // For each column.
  std::vector<int32_t> place_;     // Of each slack: its row, or the complement of its column.
  int64_t work_ = 0;
};

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_TABLEAU_H_
