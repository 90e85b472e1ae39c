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

  // `matrix` must outlive it. It starts with the sweeps alone.
  Multigrid(const Lumped& matrix, double gamma, Monitor& monitor);
  ~Multigrid();
  Multigrid(const Multigrid&) = delete;
  Multigrid& operator=(const Multigrid&) = delete;

  // Adds the coarser levels, and returns whether there are any. If `frugal`, it adds none where
  // groups save little work, as when states mix like a random graph.
  bool Deepen(bool frugal);

  // Sets y to about the inverse of the matrix times b, and `product` to the matrix times y.
  void Apply(bool sweeps_only, const double* b, double* y, double* product);

 private:
  struct Stage;

  // Prepares the last stage's sweeps or factors.
  void Prepare();
  // Apply, from the stage at `depth` down to `deepest`. `product` may be null.
  void Cycle(size_t depth, size_t deepest, const double* b, double* y, double* product);

  const double gamma_;
  Monitor& monitor_;
  std::vector<Stage> stages_;
  const Lumped* last_;  // The matrix of the last stage.
  Lumped coarsest_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_MULTIGRID_H_
