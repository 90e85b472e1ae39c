#ifndef MARKVAL_SERVER_CORE_NUMERIC_SIMPLEX_H_
#define MARKVAL_SERVER_CORE_NUMERIC_SIMPLEX_H_

#include <Eigen/Core>
#include <vector>

namespace markval::numeric {

// Maximises c x, where A x = b and x >= 0, for a few rows, by the revised simplex method. Its
// columns may come to differ only in their last digits, so it works in extended precision.
struct Simplex {
  using Vector = Eigen::Matrix<long double, Eigen::Dynamic, 1>;
  struct Column {
    Vector entries;
    long double gain = 0;  // Its entry of c.
    bool barred = false;   // It may not enter the basis.
  };

  // Moves to an optimal basis. REQUIRES: the present one is feasible, and the optimum is finite.
  void Solve();

  std::vector<Column> columns;
  Vector b;
  std::vector<size_t> basis;  // A column for each row.
  // As of the last Solve.
  Vector x;  // For each column of the basis.
  Vector duals;
  long double value = 0;
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_SIMPLEX_H_
