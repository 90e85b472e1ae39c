#ifndef MARKVAL_SERVER_CORE_NUMERIC_ELIMINATION_H_
#define MARKVAL_SERVER_CORE_NUMERIC_ELIMINATION_H_

#include <cmath>
#include <cstdint>

#include "server/core/numeric/m_matrix.h"

namespace markval::numeric {

// Sparse Gaussian elimination, always of the row that makes the least fill (Markowitz 1957). Each
// pivot is a sum of rates and a row sum, so that nothing cancels (Grassmann, Taksar and Heyman
// 1985). Eigen's sparse LU has neither that accuracy nor a way to be cancelled or limited.
class Elimination {
 public:
  // The defaults make it exact.
  struct Limits {
    double negligible = 0;     // Entries under this share of their pivot are dropped.
    size_t widest = SIZE_MAX;  // A row keeps only so many of its largest entries.
    double work = HUGE_VAL;    // It gives up after reading so many entries.
  };

  Elimination(const MMatrix& matrix, const Limits& limits, Job& job);

  // Whether it ended within the limit of work. Solve requires that.
  bool finished() const { return finished_; }
  double work() const { return work_; }
  size_t entries() const { return lower_.column.size() + upper_.column.size(); }

  // Sets y to the inverse of the matrix times b, or about that if entries were dropped.
  void Solve(const double* b, double* y) const;

  // If no entry was dropped, and neither b nor the matrix's rates and row sums have a negative one,
  // this bounds the relative error of each entry of y. `input_error` bounds that of the inputs.
  double RelativeError(double input_error) const;

 private:
  class Remainder;

  Job& job_;
  Array<int32_t> order_;
  // For each step: its pivot, the later rows that led to its row, and where its row then led.
  Array<double> pivot_;
  SparseRows lower_;
  SparseRows upper_;
  double work_ = 0;
  double roundings_ = 0;
  bool finished_ = false;
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_ELIMINATION_H_
