#include "server/core/model/row_store.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace markval {
namespace {

// Looking a row up costs a cache miss once the table is large. Past kFreeRows stored rows, narrow
// rows are looked up only while sharing has saved two fifths of all entries.
constexpr int32_t kFreeRows = 1 << 16;
constexpr size_t kWideRow = 24;

uint64_t HashRow(const int32_t* column, const double* value, size_t size) {
  uint64_t hash = size;
  for (size_t i = 0; i < size; ++i) {
    const uint64_t bits = std::bit_cast<uint64_t>(value[i]);
    hash = std::rotl(hash, 7) + (bits ^ (bits >> 32) ^ column[i]) * 0x9E3779B97F4A7C15;
  }
  return hash;
}

template <typename T>
void Trim(Array<T>& array, size_t size) {
  array.resize(size);
  if (size < array.capacity() / 4) array.shrink_to_fit();
}

}  // namespace

void RowStore::Reserve(size_t pairs, size_t entries) {
  dynamics_.row_of_pair.reserve(pairs);
  dynamics_.rows.begin.reserve(pairs + 1);
  dynamics_.rows.column.resize(std::max(entries, used_));
  dynamics_.rows.value.resize(std::max(entries, used_));
}

void RowStore::Add(View<int32_t> columns, View<double> weights, double termination, double total) {
  SparseRows& rows = dynamics_.rows;
  const auto fresh = static_cast<uint32_t>(rows.size());
  AppendClean(columns, weights, total);
  termination /= total;
  const size_t size = used_ - rows.begin.back();
  entries_ += static_cast<int64_t>(size);
  dynamics_.terms = std::max(dynamics_.terms, static_cast<int32_t>(columns.size()));

  const bool worth_looking =
      fresh < kFreeRows || size >= kWideRow || 5 * static_cast<int64_t>(used_) <= 3 * entries_;
  const uint32_t row = worth_looking ? FindOrRemember(termination) : fresh;
  dynamics_.row_of_pair.push_back(row);
  if (row != fresh) {
    used_ = rows.begin.back();
    return;
  }
  rows.begin.push_back(used_);
  if (termination > 0 || !dynamics_.termination.empty()) {
    dynamics_.termination.resize(fresh, 0);
    dynamics_.termination.push_back(termination);
  }
}

void RowStore::AppendClean(View<int32_t> columns, View<double> weights, double total) {
  SparseRows& rows = dynamics_.rows;
  if (used_ + columns.size() > rows.column.size()) {
    Reserve(0, 2 * (used_ + columns.size()));
  }
  int32_t* const column = rows.column.data() + used_;
  double* const value = rows.value.data() + used_;
  size_t size = columns.size();
  bool clean = true;
  int32_t previous = -1;
  for (size_t i = 0; i < size; ++i) {
    clean &= (columns[i] > previous) & (weights[i] > 0);
    previous = column[i] = columns[i];
    value[i] = weights[i];
  }
  if (!clean) {
    unsorted_.clear();
    for (size_t i = 0; i < size; ++i) {
      if (weights[i] > 0) unsorted_.emplace_back(columns[i], weights[i]);
    }
    std::sort(unsorted_.begin(), unsorted_.end());
    size = 0;
    for (const auto& [successor, weight] : unsorted_) {
      if (size == 0 || column[size - 1] != successor) {
        column[size] = successor;
        value[size++] = 0;
      }
      value[size - 1] += weight;
    }
  }
  // A sum that is 1 but for rounding is left alone; the error bounds allow for it.
  if (std::abs(total - 1) > 2 * std::numeric_limits<double>::epsilon()) {
    for (size_t i = 0; i < size; ++i) value[i] /= total;
  }
  used_ += size;
}

uint32_t RowStore::FindOrRemember(double termination) {
  const SparseRows& rows = dynamics_.rows;
  const int32_t* const column = rows.column.data() + rows.begin.back();
  const double* const value = rows.value.data() + rows.begin.back();
  const size_t size = used_ - rows.begin.back();
  const auto fresh = static_cast<uint32_t>(rows.size());
  const uint32_t row = row_by_hash_.try_emplace(HashRow(column, value, size), fresh).first->second;
  if (row == fresh) return fresh;
  const bool same = rows.columns(row).size() == size &&
                    std::equal(column, column + size, rows.column.data() + rows.begin[row]) &&
                    std::memcmp(value, rows.value.data() + rows.begin[row], 8 * size) == 0 &&
                    termination == (dynamics_.termination.empty() ? 0 : dynamics_.termination[row]);
  return same ? row : fresh;
}

Dynamics RowStore::Finish(Array<uint32_t> first_pair, View<uint32_t> order) && {
  Dynamics result = std::move(dynamics_);
  result.first_pair = std::move(first_pair);
  Trim(result.rows.begin, result.rows.begin.size());
  Trim(result.rows.column, used_);
  Trim(result.rows.value, used_);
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

}  // namespace markval
