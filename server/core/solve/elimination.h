#ifndef MARKVAL_SERVER_CORE_SOLVE_ELIMINATION_H_
#define MARKVAL_SERVER_CORE_SOLVE_ELIMINATION_H_

#include "server/core/model/model.h"
#include "server/pool/job.h"

namespace markval {

// Gaussian elimination of I - gamma P, in an order that keeps it sparse. It is exact where that is
// affordable, and otherwise drops small entries. Such a matrix needs no pivoting. Eigen's sparse LU
// could neither be cancelled nor kept from filling all memory.
class Elimination {
 public:
  Elimination(const SparseRows& transitions, double gamma, Job& job);

  // Sets y to about the inverse of the matrix times b.
  void Solve(const double* b, double* y) const;

 private:
  // Returns false if it would take too much time or memory.
  bool Factorise(const SparseRows& transitions, double gamma, double negligible);

  Job& job_;
  Array<int32_t> order_;
  Array<int32_t> rank_;
  // In that order, the matrix is (D - lower) (I - upper).
  SparseRows lower_;
  SparseRows upper_;
  Array<double> pivot_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_ELIMINATION_H_
