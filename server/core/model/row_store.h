#ifndef MARKVAL_SERVER_CORE_MODEL_ROW_STORE_H_
#define MARKVAL_SERVER_CORE_MODEL_ROW_STORE_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/model/model.h"

namespace markval {

// Collects the successor rows of a model's pairs, in order, storing identical rows once.
class RowStore {
 public:
  // Room for this many pairs and entries costs nothing until it is used.
  void Reserve(size_t pairs, size_t entries);

  // Gives the next pair the row that these weights make once divided by `total`. Columns may come
  // in any order and may repeat, and weights may be zero.
  void Add(View<int32_t> columns, View<double> weights, double termination, double total);

  size_t pairs() const { return dynamics_.row_of_pair.size(); }
  // Entries over all pairs, as if no row were shared.
  int64_t entries() const { return entries_; }

  // The rows, for pairs that `first_pair` deals out to states. Pair k is the one that was added as
  // number `order[k]`, or as number k if `order` is empty.
  Dynamics Finish(Array<uint32_t> first_pair, View<uint32_t> order = {}) &&;

 private:
  // Appends the row to the entries, in the form that SparseRows requires.
  void AppendClean(View<int32_t> columns, View<double> weights, double total);
  // The earlier row that equals the entries after the last whole row, or else a new row's number.
  uint32_t FindOrRemember(double termination);

  Dynamics dynamics_;
  size_t used_ = 0;  // Entries that hold data. The arrays run ahead, so appending needs no checks.
  int64_t entries_ = 0;
  absl::flat_hash_map<uint64_t, uint32_t> row_by_hash_;
  std::vector<std::pair<int32_t, double>> unsorted_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_MODEL_ROW_STORE_H_
