#ifndef MARKVAL_SERVER_CORE_MODEL_ROW_STORE_H_
#define MARKVAL_SERVER_CORE_MODEL_ROW_STORE_H_

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/core/model/model.h"

namespace markval::inline model {

// One pair's successors as given, and what a single pass over them shows. Columns may come in any
// order and may repeat, and weights may be zero.
struct RawRow {
  RawRow(View<int32_t> next_states, View<double> chances, double ending)
      : columns(next_states), weights(chances), termination(ending), total(ending) {
    int32_t previous = -1;
    for (size_t i = 0; i < columns.size(); ++i) {
      const auto bits = std::bit_cast<uint64_t>(weights[i]);
      hash = std::rotl(hash, 7) + (bits ^ (bits >> 32) ^ columns[i]) * 0x9E3779B97F4A7C15;
      clean &= (std::exchange(previous, columns[i]) < columns[i]) & (weights[i] > 0);
      total += weights[i];
    }
  }

  View<int32_t> columns;
  View<double> weights;
  double termination;
  double total;
  bool clean = true;  // Columns increase from 0 or more, and weights are positive.
  uint64_t hash = 0;
};

// Collects the successor rows of a model's pairs, in order, storing identical rows once where that
// pays.
class RowStore {
 public:
  // Room for this many pairs and entries costs nothing until it is used.
  void Reserve(size_t pairs, size_t entries);

  // Gives the next pair this row, divided by its total.
  void Add(const RawRow& row);

  // Gives the next pair, which is of `state`, the row of a generator with these rates. See
  // Uniformise.
  void AddRates(const RawRow& row, int32_t state);

  // Gives the next pair a stored row, if that is what this is and a guess finds it. Shared rows
  // tend to recur at a steady stride, and one found so needs no checking.
  bool AddIfExpected(View<int32_t> columns, View<double> weights, double termination) {
    if (expected_ >= static_cast<uint32_t>(dynamics_.rows.size()) ||
        !Equal(expected_, columns, weights, termination))
      return false;
    entries_ += std::ssize(columns);
    repeats_ += std::ssize(columns);
    Share(expected_);
    return true;
  }

  // Gives the next pairs some rows of these `sizes`, whose entries follow each other and whose
  // episodes go on. It stops at a row that is not all there, is worth looking up, needs cleaning or
  // leads beyond so many `states`. Returns the entries that it took.
  size_t AddWhilePlain(View<int32_t> sizes, View<int32_t> columns, View<double> weights,
                       int32_t states);

  size_t pairs() const { return dynamics_.row_of_pair.size(); }
  // Entries over all pairs, as if no row were shared.
  int64_t entries() const { return entries_; }

  // The rows, for pairs that `first_pair` deals out to states. Pair k is the one that was added as
  // number `order[k]`, or as number k if `order` is empty.
  Dynamics Finish(Array<uint32_t> first_pair, View<uint32_t> order = {}) &&;

 private:
  // The same row, clean and summing to 1. It lasts until the next call.
  RawRow Cleaned(const RawRow& row);
  // Adds up the entries of `unsorted_`, in order, into the clean columns and weights.
  void Merge();
  // Whether rows are worth looking up, however narrow.
  bool LooksUp() const;
  void Store(const RawRow& row);
  bool Equal(uint32_t stored, View<int32_t> columns, View<double> weights,
             double termination) const {
    const SparseRows& rows = dynamics_.rows;
    if (rows.columns(stored).size() != columns.size()) return false;
    const int32_t* const column = rows.column.data() + rows.begin[stored];
    const double* const value = rows.value.data() + rows.begin[stored];
    uint64_t differences = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      differences |= (std::bit_cast<uint64_t>(value[i]) ^ std::bit_cast<uint64_t>(weights[i])) |
                     static_cast<uint32_t>(column[i] ^ columns[i]);
    }
    return differences == 0 &&
           termination == (dynamics_.termination.empty() ? 0 : dynamics_.termination[stored]);
  }
  void Share(uint32_t row) {
    expected_ = 2 * row - dynamics_.row_of_pair.back();
    dynamics_.row_of_pair.push_back(row);
  }

  Dynamics dynamics_;  // Its entry arrays run ahead of the rows, so appending rarely grows them.
  int64_t entries_ = 0;
  int64_t repeats_ = 0;  // Those that were found to be in an earlier row.
  uint32_t expected_ = UINT32_MAX;
  absl::flat_hash_map<uint64_t, uint32_t, absl::Hash<uint64_t>, std::equal_to<>,
                      BulkAllocator<std::pair<const uint64_t, uint32_t>>>
      row_by_hash_;
  std::vector<std::pair<int32_t, double>> unsorted_;
  Array<int32_t> clean_columns_;
  Array<double> clean_weights_;
};

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_ROW_STORE_H_
