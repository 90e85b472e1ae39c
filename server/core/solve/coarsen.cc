#include "server/core/solve/coarsen.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "server/core/solve/graph.h"
#include "server/core/solve/rows.h"

namespace markval {
namespace {

// Groups the rows from `begin` to `end`, numbered from 0, and returns the number of groups.
int32_t GroupBlock(const Lumped& matrix, double gamma, size_t begin, size_t end, int32_t* group,
                   Job& job) {
  constexpr int32_t kFree = -2;
  const SparseRows& rows = matrix.transitions;
  std::vector<float> strong(end - begin);  // The least entry of each row that counts as strong.
  for (size_t i = begin; i < end; ++i) {
    job.PollAt(i);
    double moving = 0;
    double all = 0;
    double largest = 0;
    for (const uint32_t entry : rows.entries(i)) {
      const double value = rows.value[entry] * (static_cast<size_t>(rows.column[entry]) != i);
      all += rows.value[entry];
      moving += value;
      largest = std::max(largest, value);
    }
    strong[i - begin] = static_cast<float>(largest / 10);
    group[i] = 5 * gamma * moving < matrix.mass[i] - gamma * (all - moving) ? -1 : kFree;
  }

  int32_t groups = 0;
  for (size_t root = begin; root < end; ++root) {
    job.PollAt(root);
    if (group[root] != kFree) continue;
    std::array<int32_t, 4> members = {static_cast<int32_t>(root)};
    size_t count = 1;
    int32_t nearest = -1;  // The group to join if no neighbour is free.
    double closest = 0;
    group[root] = groups;
    for (size_t m = 0; m < count && count < members.size(); ++m) {
      for (const uint32_t entry : rows.entries(members[m])) {
        const int32_t j = rows.column[entry];
        if (rows.value[entry] < strong[members[m] - begin] || j - begin >= end - begin) continue;
        if (group[j] == kFree) {
          group[members[count++] = j] = groups;
          if (count == members.size()) break;
        } else if (group[j] >= 0 && group[j] != groups && rows.value[entry] > closest) {
          closest = rows.value[entry];
          nearest = group[j];
        }
      }
    }
    if (count == 1 && nearest >= 0) {
      group[root] = nearest;
    } else {
      ++groups;
    }
  }
  return groups;
}

}  // namespace

Groups Group(const Lumped& matrix, double gamma, size_t block, Job& job) {
  Groups groups{Array<int32_t>(matrix.size()),
                std::vector<int32_t>((matrix.size() + block - 1) / block + 1)};
  job.For(matrix.size(), block, [&](size_t begin, size_t end) {
    groups.first[begin / block + 1] = GroupBlock(matrix, gamma, begin, end, groups.of.data(), job);
  });
  std::partial_sum(groups.first.begin(), groups.first.end(), groups.first.begin());
  job.For(matrix.size(), block, [&](size_t begin, size_t end) {
    const int32_t first = groups.first[begin / block];
    for (size_t i = begin; i < end; ++i) groups.of[i] += groups.of[i] >= 0 ? first : 0;
  });
  return groups;
}

Lumped Merge(const Lumped& matrix, const Groups& groups, Job& job) {
  const SparseRows& rows = matrix.transitions;
  const size_t count = groups.first.back();
  const Lists members = GroupBy(count, [&](const auto& add) {
    for (int32_t i = 0; i < rows.size(); ++i) {
      if (groups.of[i] >= 0) add(groups.of[i], i);
    }
  });
  Lumped merged{.mass = Array<double>(count, 0)};
  merged.transitions = SumRows(count, count, rows.column.size(), job, [&](size_t g, RowSum& sum) {
    for (const int32_t i : members[g]) {
      merged.mass[g] += matrix.mass[i];
      sum.Add(rows, rows.begin[i], rows.begin[i + 1], 1, groups.of);
    }
  });
  return merged;
}

double ReversalRate(const SparseRows& rows) {
  // The mean of `of(column)` over a row's steps to other rows.
  const auto mean = [&](int32_t row, const auto& of) {
    double sum = 0;
    double moving = 0;
    for (const uint32_t entry : rows.entries(row)) {
      if (rows.column[entry] == row) continue;
      sum += rows.value[entry] * of(rows.column[entry]);
      moving += rows.value[entry];
    }
    return moving > 0 ? sum / moving : 0;
  };
  double total = 0;
  int samples = 0;
  const auto width = static_cast<int32_t>(rows.column.size() / rows.size());
  const int32_t step = std::min(rows.size(), 1 + rows.size() / 251 + width);
  for (int32_t row = step / 2; row < rows.size(); row += step, ++samples) {
    total += mean(row, [&](int32_t next) {
      return next < row ? mean(next, [&](int32_t after) { return after > next ? 1 : 0; }) : 0;
    });
  }
  return total / samples;
}

}  // namespace markval
