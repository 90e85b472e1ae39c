#include "server/core/numeric/sparse_rows.h"

#include <utility>
#include <vector>

#include "server/core/numeric/kernels.h"

namespace markval::numeric {

size_t Grain(size_t count, size_t entries) {
  constexpr size_t kWork = 1 << 14;  // About 10 microseconds.
  return std::max<size_t>(1, kWork * count / (entries + 2 * count + 1));
}

void Multiply(const SparseRows& rows, View<double> x, std::span<double> out, Job& job) {
  job.For(rows.size(), Grain(rows.size(), rows.column.size()), [&](size_t begin, size_t end) {
    MultiplyRows(&rows.begin[begin], nullptr, end - begin, rows.column.data(), rows.value.data(),
                 x.data(), &out[begin]);
  });
}

SparseRows SumRows(size_t rows, size_t columns, size_t work, Job& job,
                   absl::FunctionRef<void(size_t row, RowSum& sum)> fill) {
  const size_t grain = 2 * Grain(rows, work);
  std::vector<SparseRows> parts((rows + grain - 1) / grain);
  job.For(rows, grain, [&](size_t begin, size_t end) {
    thread_local Array<uint32_t> place;
    thread_local SparseRows draft;
    if (place.size() < columns) place.resize(columns, 0);
    draft.begin.resize(1);
    RowSum sum(draft, place);
    for (size_t row = begin; row < end; ++row) {
      fill(row, sum);
      sum.EndRow();
    }
    SparseRows& part = parts[begin / grain];
    part.begin = draft.begin;
    Append(part.column, View<int32_t>(draft.column).first(draft.begin.back()));
    Append(part.value, View<double>(draft.value).first(draft.begin.back()));
  });

  std::vector<uint32_t> offset = {0};
  for (const SparseRows& part : parts) offset.push_back(offset.back() + part.begin.back());
  SparseRows all{Array<uint32_t>(rows + 1), Array<int32_t>(offset.back()),
                 Array<double>(offset.back())};
  all.begin[0] = 0;
  job.For(rows, grain, [&](size_t begin, size_t end) {
    const SparseRows part = std::move(parts[begin / grain]);
    const uint32_t first = offset[begin / grain];
    for (size_t row = begin; row < end; ++row)
      all.begin[row + 1] = first + part.begin[row - begin + 1];
    std::copy(part.column.begin(), part.column.end(), all.column.begin() + first);
    std::copy(part.value.begin(), part.value.end(), all.value.begin() + first);
  });
  return all;
}

SparseRows Transpose(const SparseRows& rows, Job& job) {
  SparseRows result{Array<uint32_t>(rows.size() + 2, 0), Array<int32_t>(rows.column.size()),
                    Array<double>(rows.column.size())};
  for (const int32_t column : rows.column) ++result.begin[column + 2];
  std::partial_sum(result.begin.begin(), result.begin.end(), result.begin.begin());
  for (int32_t row = 0; row < rows.size(); ++row) {
    job.PollAt(row);
    for (const uint32_t entry : rows.entries(row)) {
      const uint32_t place = result.begin[rows.column[entry] + 1]++;
      result.column[place] = row;
      result.value[place] = rows.value[entry];
    }
  }
  result.begin.pop_back();
  return result;
}

Flags Reached(const SparseRows& rows, View<double> start) {
  Flags reached(start.size(), 0);
  std::vector<int32_t> open;
  const auto reach = [&](int32_t state) {
    if (!std::exchange(reached[state], 1)) open.push_back(state);
  };
  for (int32_t state = 0; state < rows.size(); ++state) {
    if (start[state] > 0) reach(state);
  }
  while (!open.empty()) {
    const View<int32_t> next = rows.columns(open.back());
    open.pop_back();
    std::ranges::for_each(next, reach);
  }
  return reached;
}

}  // namespace markval::numeric
