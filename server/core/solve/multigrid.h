#ifndef MARKVAL_SERVER_CORE_SOLVE_MULTIGRID_H_
#define MARKVAL_SERVER_CORE_SOLVE_MULTIGRID_H_

#include <vector>

#include "server/core/solve/coarsen.h"
#include "server/core/solve/monitor.h"

namespace markval {

// An approximate inverse of a matrix A: Gauss-Seidel sweeps around a correction on groups of
// states, recursively (Notay 2010). The last level, of a few dozen rows, is factorised exactly.
class Multigrid {
 public:
  static constexpr size_t kDenseSize = 64;

  // Where states mix like a random graph, groups save no work, and it starts with sweeps alone.
  // `matrix` must outlive it.
  Multigrid(const Lumped& matrix, double gamma, Monitor& monitor);
  ~Multigrid();
  Multigrid(const Multigrid&) = delete;
  Multigrid& operator=(const Multigrid&) = delete;

  // Adds the levels that were left out. Returns false if there were none.
  bool Deepen();

  // Sets y to about the inverse of the matrix at `depth` times b, and `product`, unless null, to
  // that matrix times y.
  void Cycle(size_t depth, const double* b, double* y, double* product);

 private:
  struct Stage;

  void Extend(bool frugal);
  

  const double gamma_;
  Monitor& monitor_;
  std::vector<Stage> stages_;
  const Lumped* last_;  // The matrix of the last stage.
  Lumped coarsest_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_MULTIGRID_H_
