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
  // REQUIRES: `finest` has its diagonal as its pivots, whenever this is applied.
  Multigrid(const Splitting& finest, Job& job);

  // Puts another matrix in the place of the finest, and keeps the coarser levels, if it is nearly
  // the one that they were made from. Returns whether it is.
  bool Adopt(const Splitting& finest);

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

  // What tells one matrix from another.
  struct Marks {
    explicit Marks(const Splitting& matrix);

    std::vector<size_t> parts;
    std::vector<double> of_rows;  // A number made from the entries of each of a sample.
    double sum = 0;               // Of all entries, on which the slowest error depends.
  };

  // Apply, from the level at `depth` down. `product` may be null.
  void Cycle(size_t depth, const double* b, double* y, double* product);

  Job& job_;
  const Marks marks_;
  std::deque<Splitting> coarser_;
  std::deque<Level> levels_;
  double complexity_ = 1;
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_MULTIGRID_H_
