#ifndef MARKVAL_SERVER_CORE_NUMERIC_SPARSE_ROWS_H_
#define MARKVAL_SERVER_CORE_NUMERIC_SPARSE_ROWS_H_

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <ranges>

#include "absl/functional/function_ref.h"
#include "server/core/base/array.h"
#include "server/pool/job.h"

// Sparse matrices and lists, and making one from another.
namespace markval::numeric {

// A matrix in compressed sparse rows. The columns of a row are distinct, and in a Model they
// increase.
struct SparseRows {
  Array<uint32_t> begin = {0};
  Array<int32_t> column;
  Array<double> value;

  int32_t size() const { return static_cast<int32_t>(begin.size()) - 1; }
  auto entries(size_t row) const { return std::views::iota(begin[row], begin[row + 1]); }
  View<int32_t> columns(size_t row) const {
    return {column.data() + begin[row], column.data() + begin[row + 1]};
  }
  View<double> values(size_t row) const {
    return {value.data() + begin[row], value.data() + begin[row + 1]};
  }
  // One row times x.
  double Times(size_t row, const double* x) const {
    double sum = 0;
    for (const uint32_t entry : entries(row)) sum += value[entry] * x[column[entry]];
    return sum;
  }
  // Asks for a row to be brought into the cache.
  void Prefetch(size_t row) const {
    constexpr uint32_t kLine = 8;
    constexpr uint32_t kMostAhead = 32;
    for (uint32_t e = begin[row]; e < std::min(begin[row + 1], begin[row] + kMostAhead);
         e += kLine) {
      __builtin_prefetch(column.data() + e);
      __builtin_prefetch(value.data() + e);
    }
  }
  void Append(int32_t at, double entry) {
    column.push_back(at);
    value.push_back(entry);
  }
  void EndRow() { begin.push_back(column.size()); }
};

// Lists of numbers, one for each of a range of keys.
struct Lists {
  Array<uint32_t> begin;
  Array<int32_t> items;

  View<int32_t> operator[](size_t key) const {
    return {items.data() + begin[key], items.data() + begin[key + 1]};
  }
};

// A counting sort. `generate(add)` is run twice, and calls `add(key, item)` for every item.
template <typename Generate>
Lists GroupBy(size_t keys, const Generate& generate) {
  Lists lists{Array<uint32_t>(keys + 2, 0), {}};
  generate([&](size_t key, int32_t /*item*/) { ++lists.begin[key + 2]; });
  std::partial_sum(lists.begin.begin(), lists.begin.end(), lists.begin.begin());
  lists.items.resize(lists.begin.back());
  generate([&](size_t key, int32_t item) { lists.items[lists.begin[key + 1]++] = item; });
  lists.begin.pop_back();
  return lists;
}

// How many rows make a chunk of a parallel loop, when `count` of them hold `entries`.
size_t Grain(size_t count, size_t entries);

// Calls `body(i)` for each i below `count`, on all workers. For a few operations on each.
template <typename Body>
void ForEach(size_t count, Job& job, const Body& body) {
  job.For(count, Grain(count, 0), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) body(i);
  });
}

// Brings a vector into the cache of each thread that calls it, once. Where other cores have just
// written the vector, reading it in order is far quicker than missing its lines one by one.
class Preload {
 public:
  // It does nothing for an empty one, or for one too large to stay in a cache.
  explicit Preload(View<double> x);
  void operator()() const;

 private:
  View<double> x_;
  uint64_t id_ = 0;
};

// out = rows times x, on all workers.
void Multiply(const SparseRows& rows, View<double> x, std::span<double> out, Job& job);

// A row under construction, in which entries of the same column add up.
class RowSum {
 public:
  RowSum(SparseRows& rows, Array<uint32_t>& place) : rows_(rows), place_(place.data()) {}

  // Makes room for so many more calls of Add(column, value).
  void Reserve(size_t more) {
    if (rows_.column.size() >= size_ + more) return;
    rows_.column.resize(2 * (size_ + more));
    rows_.value.resize(rows_.column.size());
  }
  void Add(int32_t column, double value) {
    // A new entry is always prepared, so that the unpredictable test needs no branch.
    rows_.column[size_] = column;
    rows_.value[size_] = 0;
    size_t place = place_[column];
    place = place - first_ < size_ - first_ ? place : size_;
    place = rows_.column[place] == column ? place : size_;
    rows_.value[place] += value;
    place_[column] = place;
    size_ += place == size_ ? 1 : 0;
  }
  // The same for a column that the row will not get again. A value of 0 is left out.
  void AddNew(int32_t column, double value) {
    rows_.column[size_] = column;
    rows_.value[size_] = value;
    size_ += value != 0 ? 1 : 0;
  }
  // Adds `scale` times one row of `from`.
  void Add(const SparseRows& from, size_t row, double scale) {
    Reserve(from.columns(row).size());
    for (const uint32_t entry : from.entries(row))
      Add(from.column[entry], scale * from.value[entry]);
  }
  void EndRow() { rows_.begin.push_back(first_ = size_); }

 private:
  SparseRows& rows_;
  uint32_t* place_;  // Where each column is in the current row. Stale entries are harmless.
  size_t first_ = 0;
  size_t size_ = 0;
};

using FillRow = absl::FunctionRef<void(size_t row, RowSum& sum)>;

// The rows that `fill` makes from `begin` to `end`, numbered from 0, in a buffer that lasts until
// this thread's next call. Its arrays may run on past the last row.
const SparseRows& DraftRows(size_t begin, size_t end, size_t columns, FillRow fill);

// The matrix whose rows `fill` makes, in parallel. `work` is about how many entries it will add.
SparseRows SumRows(size_t rows, size_t columns, size_t work, Job& job, FillRow fill);

// The transpose of a square matrix.
SparseRows Transpose(const SparseRows& rows, Job& job);

// The rows to which some path of entries leads from one where `start` is positive.
Flags Reached(const SparseRows& rows, View<double> start);

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_SPARSE_ROWS_H_
