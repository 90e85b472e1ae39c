#ifndef MARKVAL_SERVER_CORE_SOLVE_ROWS_H_
#define MARKVAL_SERVER_CORE_SOLVE_ROWS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "server/core/model/model.h"
#include "server/pool/job.h"

// Making one sparse matrix from another.
namespace markval {

// A row under construction, in which entries of the same column add up.
class RowSum {
 public:
  RowSum(SparseRows& rows, Array<uint32_t>& place) : rows_(rows), place_(place.data()) {}

  // Adds `scale` times the entries from `begin` to `end` of `from`, with their columns passed
  // through `number`, if it is not empty. Those that it makes negative are dropped.
  void Add(const SparseRows& from, uint32_t begin, uint32_t end, double scale,
           View<int32_t> number);
  void EndRow() { rows_.begin.push_back(size_); }

 private:
  SparseRows& rows_;
  uint32_t* place_;  // Where each column is in the current row. Stale entries are harmless.
  uint32_t size_ = 0;
};

// The matrix whose rows `fill` makes, in parallel. `work` is about how many entries it will add.
SparseRows SumRows(size_t rows, size_t columns, size_t work, Job& job,
                   absl::FunctionRef<void(size_t row, RowSum& sum)> fill);

// What a policy does: a pair for each state, -1 for none, or else a weight for each pair.
struct Choices {
  View<int32_t> pair;
  View<double> weights;

  template <typename Visit>
  void ForEach(const Dynamics& dynamics, int32_t state, const Visit& visit) const {
    if (weights.empty()) {
      if (pair[state] >= 0) visit(static_cast<uint32_t>(pair[state]), 1.0);
      return;
    }
    for (const uint32_t k : dynamics.pairs(state)) {
      if (weights[k] > 0) visit(k, weights[k]);
    }
  }
};

// A policy's transition matrix. Row and column i stand for `states[i]`, and `rank` is the inverse;
// if both are empty, for state i. The policy must not lead out of `states`.
SparseRows PolicyRows(const Dynamics& dynamics, const Choices& choices, View<int32_t> states,
                      View<int32_t> rank, Job& job);

// The transpose of a square matrix.
SparseRows Transpose(const SparseRows& rows, Job& job);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_ROWS_H_
