#include "server/core/numeric/sparse_rows.h"

#include <atomic>
#include <utility>
#include <vector>

#include "server/core/numeric/kernels.h"

namespace markval::numeric {

size_t Grain(size_t count, size_t entries) {
  constexpr size_t kWork = 1 << 14;  // About 10 microseconds.
  return std::max<size_t>(1, kWork * count / (entries + 2 * count + 1));
}

Preload::Preload(View<double> x) {
  constexpr size_t kLargest = 1 << 20;
  static std::atomic<uint64_t> made = 0;
  if (x.empty() || x.size() > kLargest) return;
  x_ = x;
  id_ = ++made;
}

void Preload::operator()() const {
  constexpr size_t kLine = 8;
  thread_local uint64_t last = 0;
  if (x_.empty() || std::exchange(last, id_) == id_) return;
  const volatile double* const x = x_.data();
  for (size_t i = 0; i < x_.size(); i += kLine) [[maybe_unused]]
    const double read = x[i];
}

void Multiply(const SparseRows& rows, View<double> x, std::span<double> out, Job& job) {
  job.For(rows.size(), Grain(rows.size(), rows.column.size()), [&](size_t begin, size_t end) {
    MultiplyRows(&rows.begin[begin], nullptr, end - begin, rows.column.data(), rows.value.data(),
                 x.data(), &out[begin]);
  });
}

const SparseRows& DraftRows(size_t begin, size_t end, size_t columns, FillRow fill) {
  thread_local Array<uint32_t> place;
  thread_local SparseRows draft;
  if (place.size() < columns) place.resize(columns, 0);
  draft.begin.resize(1);
  RowSum sum(draft, place);
  for (size_t row = begin; row < end; ++row) {
    fill(row, sum);
    sum.EndRow();
  }
  return draft;
}

// It works in batches, so that the matrix is never held twice.
SparseRows SumRows(size_t rows, size_t columns, size_t work, Job& job, FillRow fill) {
  constexpr double kRoomToSpare = 1.125;
  const size_t grain = 2 * Grain(rows, work);
  std::vector<SparseRows> parts(std::min<size_t>(8 * job.pool().size(), rows / grain + 1));
  std::vector<uint32_t> offset(parts.size() + 1, 0);
  SparseRows all{Array<uint32_t>(rows + 1)};
  all.begin[0] = 0;
  for (size_t done = 0, count = 0; done < rows; done += count) {
    count = std::min(rows - done, grain * parts.size());
    job.For(count, grain, [&](size_t begin, size_t end) {
      const SparseRows& draft = DraftRows(done + begin, done + end, columns, fill);
      SparseRows& part = parts[begin / grain];
      part.begin = draft.begin;
      part.column.clear();
      part.value.clear();
      Append(part.column, View<int32_t>(draft.column).first(draft.begin.back()));
      Append(part.value, View<double>(draft.value).first(draft.begin.back()));
    });

    size_t entries = all.column.size();
    for (size_t i = 0; i * grain < count; ++i)
      offset[i] = std::exchange(entries, entries + parts[i].column.size());
    if (entries > all.column.capacity()) {
      const double share = static_cast<double>(done + count) / static_cast<double>(rows);
      all.column.reserve(static_cast<size_t>(kRoomToSpare * static_cast<double>(entries) / share));
      all.value.reserve(all.column.capacity());
    }
    all.column.resize(entries);
    all.value.resize(entries);
    job.For(count, grain, [&](size_t begin, size_t end) {
      const SparseRows& part = parts[begin / grain];
      const uint32_t first = offset[begin / grain];
      for (size_t i = begin; i < end; ++i)
        all.begin[done + i + 1] = first + part.begin[i - begin + 1];
      std::ranges::copy(part.column, all.column.begin() + first);
      std::ranges::copy(part.value, all.value.begin() + first);
    });
  }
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
