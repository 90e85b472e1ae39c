#ifndef MARKVAL_SERVER_CORE_NUMERIC_SLICES_H_
#define MARKVAL_SERVER_CORE_NUMERIC_SLICES_H_

#include <array>

#include "server/core/base/array.h"
#include "server/core/numeric/triangle.h"

namespace markval::numeric {

// Makes slices of a Triangle one after another, each in the form that is quickest to sweep.
class SliceWriter {
 public:
  // The far entries of one slice's rows.
  struct Entries {
    std::array<int32_t, Triangle::kRows + 1> begin{};
    Array<int32_t> column;
    Array<Triangle::Rate> value;
  };

  // `starts` flags the rows where a sweep starts, and has one more flag, which is set.
  void Begin(const Flags& starts);
  // `first` is the slice's first row.
  Triangle::Slice Write(int32_t first, const Entries& entries);

  View<int32_t> columns() const { return {columns_.data(), column_count_}; }
  View<Triangle::Rate> values() const { return {values_.data(), value_count_}; }

 private:
  // Whether kRows rows from `first` on are all in one sweep.
  bool Unbroken(int32_t first) const;
  // Returns how many diagonals it has written, or -1 if that form does not suit.
  int32_t WriteDiagonals(int32_t first, const Entries& entries);

  const Flags* starts_ = nullptr;
  Array<int32_t> columns_;  // These run on past what has been written.
  Array<Triangle::Rate> values_;
  size_t column_count_ = 0;
  size_t value_count_ = 0;
  Array<uint8_t> diagonal_at_;  // Each distance from the main one. Stale entries are harmless.
};

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_SLICES_H_
