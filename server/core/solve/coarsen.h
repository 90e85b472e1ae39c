#ifndef MARKVAL_SERVER_CORE_SOLVE_COARSEN_H_
#define MARKVAL_SERVER_CORE_SOLVE_COARSEN_H_

#include "server/core/solve/level.h"

namespace markval {

// The matrix diag(mass) - gamma P.
struct Lumped {
  SparseRows transitions;
  Array<double> mass;  // How many states each row stands for.

  size_t size() const { return mass.size(); }
  size_t work() const { return transitions.column.size() + 2 * size(); }
};

// Groups rows in about fours, along their strongest entries and within runs of `block`.
Groups Group(const Lumped& matrix, double gamma, size_t block, Job& job);

// Sums the rows and columns of each group.
Lumped Merge(const Lumped& matrix, const Groups& groups, Job& job);

// How often a step to an earlier row is followed by a step to a later one, from a sample.
double ReversalRate(const SparseRows& rows);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_COARSEN_H_
