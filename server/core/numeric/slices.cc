#include "server/core/numeric/slices.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace markval::numeric {
namespace {

constexpr int32_t kRows = Triangle::kRows;
// A slice of diagonals may hold so many values for each entry, and those of one more diagonal.
constexpr int32_t kMostPadding = 3;

}  // namespace

void SliceWriter::Begin(const Flags& starts) {
  starts_ = &starts;
  column_count_ = value_count_ = 0;
  if (diagonal_at_.size() < starts.size()) diagonal_at_.resize(starts.size(), 0);
}

bool SliceWriter::Unbroken(int32_t first) const {
  static constexpr std::array<uint8_t, kRows - 1> kNone{};
  return first >= 0 && first + kRows < std::ssize(*starts_) &&
         std::memcmp(&(*starts_)[first + 1], kNone.data(), kNone.size()) == 0;
}

int32_t SliceWriter::WriteDiagonals(int32_t first, const Entries& entries) {
  if (!Unbroken(first)) return -1;
  const int32_t most = std::min(kMostPadding * entries.begin.back() / kRows + 1, UINT8_MAX);
  int32_t* const run = &columns_[column_count_];
  Triangle::Rate* const value = &values_[value_count_];
  uint8_t* const diagonal_at = diagonal_at_.data();
  int32_t count = 0;
  for (int32_t row = 0; row < kRows; ++row) {
    for (int32_t e = entries.begin[row], end = entries.begin[row + 1]; e < end; ++e) {
      const int32_t own = entries.column[e] - row;
      if (static_cast<uint32_t>(entries.column[e] - first) < kRows) return -1;
      int32_t k = diagonal_at[std::abs(own - first)];
      if (k >= count || run[k] != own) {
        if (count == most || !Unbroken(own)) return -1;
        diagonal_at[std::abs(own - first)] = k = count++;
        run[k] = own;
        std::fill_n(value + k * kRows, kRows, 0);
      }
      value[k * kRows + row] = entries.value[e];
    }
  }
  return count;
}

Triangle::Slice SliceWriter::Write(int32_t first, const Entries& entries) {
  const int32_t size = entries.begin.back();
  const size_t most =
      static_cast<size_t>(kMostPadding) * size + kRows * (Triangle::kWidestPadded + 1);
  if (columns_.size() < column_count_ + most) columns_.resize(2 * (column_count_ + most));
  if (values_.size() < value_count_ + most) values_.resize(2 * (value_count_ + most));
  int32_t* const column = &columns_[column_count_];
  Triangle::Rate* const value = &values_[value_count_];
  const auto written = [&](Triangle::Form form, size_t width, size_t columns, size_t values) {
    return Triangle::Slice{
        static_cast<uint32_t>(std::exchange(column_count_, column_count_ + columns)),
        static_cast<uint32_t>(std::exchange(value_count_, value_count_ + values)),
        static_cast<uint16_t>(width), form};
  };
  if (const int32_t count = WriteDiagonals(first, entries); count >= 0)
    return written(Triangle::Form::kDiagonals, count, count, size_t{Triangle::kRows} * count);

  size_t width = 0;
  for (int32_t row = 0; row < kRows; ++row)
    width = std::max<size_t>(width, entries.begin[row + 1] - entries.begin[row]);
  if (width > Triangle::kWidestPadded) {
    std::copy_n(entries.column.begin(), size, std::ranges::copy(entries.begin, column).out);
    std::copy_n(entries.value.begin(), size, value);
    return written(Triangle::Form::kRagged, Triangle::kWidestPadded + 1, kRows + 1 + size, size);
  }
  // A row's nearest entry goes last, since a sweep may have to wait for it.
  for (int32_t row = 0, to = 0; width > 0 && row < kRows; ++row) {
    int32_t nearest = to;
    for (int32_t k = 0, e = entries.begin[row], least = INT32_MAX; std::cmp_less(k, width);
         ++k, ++e, ++to) {
      const bool real = e < entries.begin[row + 1];
      column[to] = real ? entries.column[e] : first + row;
      value[to] = real ? entries.value[e] : 0;
      const int32_t distance = real ? std::abs(column[to] - first - row) : INT32_MAX;
      nearest = distance < least ? to : nearest;
      least = std::min(least, distance);
    }
    std::swap(column[nearest], column[to - 1]);
    std::swap(value[nearest], value[to - 1]);
  }
  return written(Triangle::Form::kPadded, width, kRows * width, kRows * width);
}

}  // namespace markval::numeric
