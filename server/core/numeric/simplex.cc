#include "server/core/numeric/simplex.h"

#include <Eigen/LU>
#include <algorithm>

namespace markval::numeric {

// The first column that gains is the one to enter, and the first of those that tie is the one to
// leave, which rules out cycles (Bland 1977).
void Simplex::Solve() {
  constexpr long double kRounding = 1e-16L;
  constexpr long double kLeastPivot = 1e-14L;
  constexpr int kMostPivots = 10'000;  // Rounding could still make one.
  const Eigen::Index rows = b.size();
  for (int pivots = 0;; ++pivots) {
    Eigen::Matrix<long double, Eigen::Dynamic, Eigen::Dynamic> matrix(rows, rows);
    Vector gains(rows);
    for (Eigen::Index i = 0; i < rows; ++i) {
      matrix.col(i) = columns[basis[i]].entries;
      gains[i] = columns[basis[i]].gain;
    }
    const auto factors = matrix.partialPivLu();
    x = factors.solve(b).cwiseMax(0);
    duals = factors.transpose().solve(gains);
    value = gains.dot(x);
    const auto gains_more = [&](const Column& column) {
      const long double size =
          std::abs(column.gain) + duals.cwiseAbs().dot(column.entries.cwiseAbs());
      return !column.barred && std::ranges::count(basis, &column - columns.data()) == 0 &&
             column.gain - duals.dot(column.entries) > kRounding * size;
    };
    const auto entering = std::ranges::find_if(columns, gains_more);
    if (entering == columns.end() || pivots == kMostPivots) return;
    const Vector direction = factors.solve(entering->entries);
    Eigen::Index leaving = -1;
    const auto key = [&](Eigen::Index i) { return std::pair(x[i] / direction[i], basis[i]); };
    for (Eigen::Index i = 0; i < rows; ++i) {
      if (direction[i] > kLeastPivot && (leaving < 0 || key(i) < key(leaving))) leaving = i;
    }
    if (leaving < 0) return;
    basis[leaving] = entering - columns.begin();
  }
}

}  // namespace markval::numeric
