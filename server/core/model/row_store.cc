#include "server/core/model/row_store.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace markval::inline model {
namespace {

// Looking a row up costs a cache miss once the table is large. Past kFreeRows stored rows, narrow
// rows are looked up only while two fifths of all entries have been repeats. They are shared only
// once a quarter have, since a few shared rows make the products of all the others slower.
constexpr int32_t kFreeRows = 1 << 16;
constexpr size_t kWideRow = 24;

// A sum that is 1 but for rounding is left alone; the error bounds allow for it.
bool IsWhole(double total) {
  return std::abs(total - 1) <= 2 * std::numeric_limits<double>::epsilon();
}

template <typename T>
void Trim(Array<T>& array, size_t size) {
  array.resize(size);
  if (size < array.capacity() / 4) array.shrink_to_fit();
}

}  // namespace

void RowStore::Reserve(size_t pairs, size_t entries) {
  SparseRows& rows = dynamics_.rows;
  dynamics_.row_of_pair.reserve(pairs);
  rows.begin.reserve(pairs + 1);
  rows.column.resize(std::max(entries, rows.column.size()));
  rows.value.resize(rows.column.size());
}

void RowStore::Add(const RawRow& row) {
  dynamics_.terms = std::max(dynamics_.terms, static_cast<int32_t>(row.columns.size()));
  if (row.clean && IsWhole(row.total)) return Store(row);
  Store(Cleaned(row));
}

bool RowStore::LooksUp() const {
  return dynamics_.rows.size() < kFreeRows || 5 * repeats_ >= 2 * entries_;
}

// Each entry is checked as it is copied. Those of a row that fails are later written over.
size_t RowStore::AddWhilePlain(View<int32_t> sizes, View<int32_t> columns, View<double> weights,
                               int32_t states) {
  if (LooksUp() || !dynamics_.termination.empty()) return 0;
  SparseRows& rows = dynamics_.rows;
  const size_t used = rows.begin.back();
  if (used + columns.size() > rows.column.size()) Reserve(0, 2 * (used + columns.size()));
  int32_t* const column = rows.column.data() + used;
  double* const value = rows.value.data() + used;
  size_t taken = 0;
  for (const size_t size : sizes) {
    if (size >= kWideRow || size > columns.size() - taken) break;
    int32_t previous = -1;
    double total = 0;
    double least = 1;
    bool rising = true;
    for (size_t i = taken; i < taken + size; ++i) {
      const int32_t next = column[i] = columns[i];
      const double weight = value[i] = weights[i];
      rising &= std::exchange(previous, next) < next;
      least = std::min(least, weight);
      total += weight;
    }
    if (!(rising && previous < states && least > 0 && IsWhole(total))) break;
    taken += size;
    dynamics_.terms = std::max(dynamics_.terms, static_cast<int32_t>(size));
    dynamics_.row_of_pair.push_back(rows.size());
    rows.begin.push_back(used + taken);
  }
  entries_ += static_cast<int64_t>(taken);
  if (taken > 0) expected_ = UINT32_MAX;
  return taken;
}

RawRow RowStore::Cleaned(const RawRow& row) {
  unsorted_.clear();
  for (size_t i = 0; i < row.columns.size(); ++i) {
    if (row.weights[i] > 0) unsorted_.emplace_back(row.columns[i], row.weights[i] / row.total);
  }
  if (!row.clean) std::sort(unsorted_.begin(), unsorted_.end());
  Merge();
  return {clean_columns_, clean_weights_, row.termination / row.total};
}

void RowStore::AddRates(const RawRow& row, int32_t state) {
  dynamics_.terms = std::max(dynamics_.terms, static_cast<int32_t>(row.columns.size()) + 1);
  unsorted_.clear();
  double leaving = row.termination;
  for (size_t i = 0; i < row.columns.size(); ++i) {
    if (row.weights[i] > 0 && row.columns[i] != state)
      leaving += unsorted_.emplace_back(row.columns[i], row.weights[i]).second;
  }
  unsorted_.emplace_back(state, -leaving);
  std::ranges::sort(unsorted_);
  Merge();
  Store({clean_columns_, clean_weights_, row.termination});
}

void RowStore::Merge() {
  clean_columns_.clear();
  clean_weights_.clear();
  for (const auto& [column, weight] : unsorted_) {
    if (!clean_columns_.empty() && clean_columns_.back() == column) {
      clean_weights_.back() += weight;
    } else {
      clean_columns_.push_back(column);
      clean_weights_.push_back(weight);
    }
  }
}

void RowStore::Store(const RawRow& row) {
  SparseRows& rows = dynamics_.rows;
  const auto fresh = static_cast<uint32_t>(rows.size());
  const size_t size = row.columns.size();
  const size_t used = rows.begin.back();
  entries_ += static_cast<int64_t>(size);
  const bool wide = size >= kWideRow;
  if (wide || LooksUp()) {
    const auto [known, is_new] = row_by_hash_.try_emplace(row.hash, fresh);
    if (!is_new && Equal(known->second, row.columns, row.weights, row.termination)) {
      repeats_ += static_cast<int64_t>(size);
      if (wide || 4 * repeats_ >= entries_) return Share(known->second);
    }
  }
  expected_ = UINT32_MAX;
  if (used + size > rows.column.size()) Reserve(0, 2 * (used + size));
  for (size_t i = 0; i < size; ++i) {
    rows.column[used + i] = row.columns[i];
    rows.value[used + i] = row.weights[i];
  }
  rows.begin.push_back(used + size);
  dynamics_.row_of_pair.push_back(fresh);
  if (row.termination > 0 || !dynamics_.termination.empty()) {
    dynamics_.termination.resize(fresh, 0);
    dynamics_.termination.push_back(row.termination);
  }
}

Dynamics RowStore::Finish(Array<uint32_t> first_pair, View<uint32_t> order) && {
  Dynamics result = std::move(dynamics_);
  result.first_pair = std::move(first_pair);
  result.transitions = entries_;
  Trim(result.rows.begin, result.rows.begin.size());
  Trim(result.rows.column, result.rows.begin.back());
  Trim(result.rows.value, result.rows.begin.back());
  if (!order.empty()) {
    Array<uint32_t> rows(order.size());
    for (size_t pair = 0; pair < order.size(); ++pair) rows[pair] = result.row_of_pair[order[pair]];
    result.row_of_pair = std::move(rows);
  } else if (static_cast<size_t>(result.rows.size()) == result.pair_count()) {
    result.row_of_pair = Array<uint32_t>();
  }
  result.leaks = !result.termination.empty() ||
                 std::adjacent_find(result.first_pair.begin(), result.first_pair.end()) !=
                     result.first_pair.end();
  return result;
}

}  // namespace markval::inline model
