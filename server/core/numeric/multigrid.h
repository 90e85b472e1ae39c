#ifndef MARKVAL_SERVER_CORE_NUMERIC_MULTIGRID_H_
#define MARKVAL_SERVER_CORE_NUMERIC_MULTIGRID_H_

#include <deque>
#include <optional>

#include "server/core/numeric/elimination.h"
#include "server/core/numeric/splitting.h"

namespace markval::numeric {

// An approximate inverse of a matrix A: Gauss-Seidel sweeps around a correction on groups of rows,
// recursively (Notay 2010). The last level, of a few dozen rows, is factorised.
class Multigrid {
 public:
  // REQUIRES: `finest` has its diagonal as its pivots, for as long as this lasts.
  Multigrid(const Splitting& finest, Job& job);

  // The rows and entries that one Apply sweeps, over those of the finest level.
  double complexity() const { return complexity_; }

  // Sets y to about the inverse of A times b, and `product` to A y. All are indexed by place.
  // REQUIRES: y holds finite numbers.
  void Apply(const double* b, double* y, double* product) { Cycle(0, b, y, product); }

 private:
  struct Level {
    const Splitting* sweeps = nullptr;
    std::optional<Elimination> factors;  // In place of the sweeps.
    Array<int32_t> group;                // Each row's in the next level.
    bool twice = false;  // It is cheap enough to visit twice for each visit to the level above.
    Array<double> x, b, y, product;
  };

  // Apply, from the level at `depth` down. `product` may be null.
  void Cycle(size_t depth, const double* b, double* y, double* product);

  Job& job_;
  std::deque<Splitting> coarser_;
  std::deque<Level> levels_;
  double complexity_ = 1;
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_MULTIGRID_H_
