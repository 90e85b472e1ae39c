#include "server/core/solve/rows.h"

#include <numeric>
#include <vector>

#include "server/core/solve/bellman.h"

namespace markval {

void RowSum::Add(const SparseRows& from, uint32_t begin, uint32_t end, double scale,
                 View<int32_t> number) {
  if (rows_.column.size() < size_ + (end - begin)) {
    rows_.column.resize(2 * size_t{size_ + (end - begin)});
    rows_.value.resize(rows_.column.size());
  }
  int32_t* const column = rows_.column.data();
  double* const value = rows_.value.data();
  const uint32_t first = rows_.begin.back();
  uint32_t size = size_;
  for (uint32_t entry = begin; entry < end; ++entry) {
    const int32_t target = number.empty() ? from.column[entry] : number[from.column[entry]];
    if (target < 0) continue;
    // A new entry is always prepared, so that the unpredictable test needs no branch.
    column[size] = target;
    value[size] = 0;
    uint32_t place = place_[target];
    place = place - first < size - first ? place : size;
    place = column[place] == target ? place : size;
    value[place] += scale * from.value[entry];
    place_[target] = place;
    size += place == size ? 1 : 0;
  }
  size_ = size;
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

SparseRows PolicyRows(const Dynamics& dynamics, const Choices& choices, View<int32_t> states,
                      View<int32_t> rank, Job& job) {
  const SparseRows& from = dynamics.rows;
  const size_t size = states.empty() ? dynamics.states() : states.size();
  const auto state = [&](size_t i) { return states.empty() ? static_cast<int32_t>(i) : states[i]; };
  if (!choices.weights.empty()) {
    return SumRows(size, size, dynamics.transitions, job, [&](size_t i, RowSum& sum) {
      choices.ForEach(dynamics, state(i), [&](uint32_t pair, double weight) {
        const uint32_t row = dynamics.row(pair);
        sum.Add(from, from.begin[row], from.begin[row + 1], weight, rank);
      });
    });
  }

  SparseRows rows{Array<uint32_t>(size + 1)};
  Array<uint32_t> source(size);
  rows.begin[0] = 0;
  job.For(size, Grain(size, 0), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const int32_t pair = choices.pair[state(i)];
      source[i] = pair < 0 ? 0 : from.begin[dynamics.row(pair)];
      rows.begin[i + 1] = pair < 0 ? 0 : dynamics.successors(pair).size();
    }
  });
  std::partial_sum(rows.begin.begin(), rows.begin.end(), rows.begin.begin());
  rows.column.resize(rows.begin.back());
  rows.value.resize(rows.begin.back());
  job.For(size, Grain(size, rows.begin.back()), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const uint32_t ahead = source[std::min(i + 8, end - 1)];
      __builtin_prefetch(from.column.data() + ahead);
      __builtin_prefetch(from.value.data() + ahead);
      const int32_t* column = from.column.data() + source[i];
      const double* value = from.value.data() + source[i];
      for (uint32_t entry = rows.begin[i], last = rows.begin[i + 1]; entry < last; ++entry) {
        rows.column[entry] = rank.empty() ? *column++ : rank[*column++];
        rows.value[entry] = *value++;
      }
    }
  });
  return rows;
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

}  // namespace markval
