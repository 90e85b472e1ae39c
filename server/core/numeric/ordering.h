#ifndef MARKVAL_SERVER_CORE_NUMERIC_ORDERING_H_
#define MARKVAL_SERVER_CORE_NUMERIC_ORDERING_H_

#include <vector>

#include "server/core/numeric/row_mix.h"

// Orders in which to sweep the rows of a square matrix.
namespace markval::numeric {

struct Ordering {
  Array<int32_t> rows;  // The row at each place. Empty for the rows' own order.
  Array<int32_t> rank;  // The inverse.
  // Runs of places, as their starts and the end of the last, with no entry from one run to another.
  // They can be swept at the same time. The places after them are the separator.
  std::vector<size_t> parts;

  int32_t Row(size_t place) const {
    return rows.empty() ? static_cast<int32_t>(place) : rows[place];
  }
  int32_t Place(int32_t row) const { return rank.empty() ? row : rank[row]; }
};

// Whether most entries are near the diagonal, from a sample.
bool NumberedLocally(const RowMix& matrix);

// Whether a row often reads the cache lines that the one before did, from a sample.
bool NumberedSmoothly(const RowMix& matrix);

// Whether a product reads all over its vector from any run of rows, from a sample.
bool Scattered(const RowMix& matrix);

// Whether Dissect is likely to find parts in the rows' own order, from a sample.
bool Separable(const RowMix& matrix);

// The share of the mass off the diagonal that has an entry leading straight back, from a sample. It
// is near 1 for a diffusion and near 0 for a flow.
double Reversibility(const RowMix& matrix);

// The share of the mass off the diagonal that is above it, from a sample. The diagonal starts
// in column `first`, and the matrix need not be square.
double UpwardShare(const RowMix& matrix, int32_t first = 0);

// The share of the mass off the diagonal that is in each row's largest entry, from a sample.
double Dominance(const RowMix& matrix);

// Breadth-first order (Cuthill and McKee 1969), in which neighbours get nearby places.
Ordering BreadthFirst(const RowMix& matrix, Job& job);

// Cuts an order into parts, if a small separator will do. Every second part is reversed, so that
// sweeps meet at the separator and lose little by it (a twisted factorisation; van der Vorst 1987).
// That is not done if all entries lead one way, since the parts would then take turns to work.
Ordering Dissect(const RowMix& matrix, const Ordering& whole, Job& job);

// Depth-first postorder along each row's large entries, the largest first. A row then comes after
// those that it mostly depends on, except once in each cycle.
Ordering FlowOrder(const SparseRows& matrix, Job& job);

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_ORDERING_H_
