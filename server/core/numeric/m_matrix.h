#ifndef MARKVAL_SERVER_CORE_NUMERIC_M_MATRIX_H_
#define MARKVAL_SERVER_CORE_NUMERIC_M_MATRIX_H_

#include "server/core/numeric/sparse_rows.h"

namespace markval::numeric {

// A square matrix A, given by its entries off the diagonal, which are -scale times those of
// `rates`, and by the sums of its rows. For I - gamma P the rates are P, and a row sum is the
// chance of stopping. In this form the diagonal is a sum and not a difference, so it keeps its
// digits however small that chance is. Entries of `rates` on the diagonal are ignored.
struct MMatrix {
  const SparseRows& rates;
  double scale;
  View<double> row_sums;  // If empty, A is I - scale * rates.

  size_t size() const { return rates.size(); }
  double RowSum(size_t row) const {
    if (!row_sums.empty()) return row_sums[row];
    double sum = 0;
    for (const double rate : rates.values(row)) sum += rate;
    return 1 - scale * sum;
  }
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_M_MATRIX_H_
