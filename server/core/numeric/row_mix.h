#ifndef MARKVAL_SERVER_CORE_NUMERIC_ROW_MIX_H_
#define MARKVAL_SERVER_CORE_NUMERIC_ROW_MIX_H_

#include "server/core/numeric/sparse_rows.h"

namespace markval::numeric {

// A square matrix whose rows are weighted sums of stored ones. It can be read without being written
// out.
class RowMix {
 public:
  // The stored rows themselves.
  explicit RowMix(const SparseRows& rows) : rows_(&rows), entries_(rows.column.size()) {}
  // Row i is the sum, for k from first[i] to first[i + 1], of weight[k] times stored row number
  // row[k], or number k if `row` is empty. Those terms have so many `entries` in all.
  // REQUIRES: the columns of each stored row increase, and no weight is negative.
  RowMix(const SparseRows& rows, View<uint32_t> first, View<uint32_t> row, View<double> weight,
         size_t entries)
      : rows_(&rows), first_(first), row_(row), weight_(weight), entries_(entries) {}

  int32_t size() const { return plain() ? rows_->size() : static_cast<int32_t>(first_.size()) - 1; }
  // Before those of one column are added up.
  size_t entries() const { return entries_; }
  bool plain() const { return first_.empty(); }
  const SparseRows& stored() const { return *rows_; }

  // Calls `visit(stored row, weight)` for the terms of row i that have any weight.
  template <typename Visit>
  void ForEachTerm(size_t i, const Visit& visit) const {
    if (plain()) return visit(i, 1.0);
    for (size_t k = first_[i]; k < first_[i + 1]; ++k) {
      if (weight_[k] > 0) visit(row_.empty() ? k : row_[k], weight_[k]);
    }
  }
  // Calls `visit(column)` at least once for each entry of row i.
  template <typename Visit>
  void ForEachColumn(size_t i, const Visit& visit) const {
    ForEachTerm(i, [&](size_t row, double /*weight*/) {
      for (const int32_t column : rows_->columns(row)) visit(column);
    });
  }

  // Makes row i in an empty `sum`.
  void Merge(size_t i, RowSum& sum) const;
  SparseRows Assemble(size_t columns, Job& job) const;

 private:
  const SparseRows* rows_;
  View<uint32_t> first_;
  View<uint32_t> row_;
  View<double> weight_;
  size_t entries_;
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_ROW_MIX_H_
