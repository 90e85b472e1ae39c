#ifndef MARKVAL_SERVER_CORE_NUMERIC_AGGREGATION_H_
#define MARKVAL_SERVER_CORE_NUMERIC_AGGREGATION_H_

#include "server/core/numeric/m_matrix.h"
#include "server/core/numeric/splitting.h"

namespace markval::numeric {

// A coarser matrix, each of whose rows and columns is the sum over a group of a finer one's.
struct Aggregation {
  // Groups rows in about fours, along their largest entries and within the parts.
  Aggregation(const Splitting& fine, Job& job);

  MMatrix matrix() const { return {rates, 1, row_sums}; }

  // For each fine row. It is -1 for one whose diagonal is so dominant that sweeps alone solve it.
  Array<int32_t> group;
  Ordering ordering;  // The groups' own, with the fine matrix's parts.
  SparseRows rates;
  Array<double> row_sums;
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_AGGREGATION_H_
