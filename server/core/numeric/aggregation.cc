#include "server/core/numeric/aggregation.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace markval::numeric {
namespace {

constexpr size_t kGroupSize = 4;
constexpr double kStrong = 0.1;  // The least entry to group along, as a share of its row's largest.
constexpr double kDominant = 5;  // A diagonal over the sum of its row's other entries.

// Groups the rows from `begin` to `end`, numbered from 0, and returns the number of groups.
int32_t GroupRows(const Splitting& matrix, size_t begin, size_t end, int32_t* group, Job& job) {
  constexpr int32_t kFree = -2;
  for (size_t i = begin; i < end; ++i)
    group[i] =
        kDominant * (matrix.diagonal(i) - matrix.row_sum(i)) < matrix.diagonal(i) ? -1 : kFree;

  int32_t groups = 0;
  for (size_t root = begin; root < end; ++root) {
    job.PollAt(root);
    if (group[root] != kFree) continue;
    std::array<int32_t, kGroupSize> members = {static_cast<int32_t>(root)};
    size_t count = 1;
    int32_t nearest = -1;  // The group to join if no neighbour is free.
    double closest = 0;
    group[root] = groups;
    for (size_t m = 0; m < count && count < kGroupSize; ++m) {
      double largest = 0;
      matrix.ForEachEntry(members[m],
                          [&](int32_t /*j*/, double value) { largest = std::max(largest, value); });
      matrix.ForEachEntry(members[m], [&](int32_t j, double value) {
        if (value <= kStrong * largest || j - begin >= end - begin || count == kGroupSize) return;
        if (group[j] == kFree) {
          group[members[count++] = j] = groups;
        } else if (group[j] >= 0 && group[j] != groups && value > closest) {
          closest = value;
          nearest = group[j];
        }
      });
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

Aggregation::Aggregation(const Splitting& fine, Job& job) : group(fine.size()) {
  std::vector<size_t> runs = fine.parts();
  runs.push_back(fine.size());
  std::vector<size_t>& first = ordering.parts;
  first.assign(runs.size(), 0);
  job.For(runs.size() - 1, 1, [&](size_t run, size_t /*end*/) {
    first[run + 1] = GroupRows(fine, runs[run], runs[run + 1], group.data(), job);
  });
  std::partial_sum(first.begin(), first.end(), first.begin());
  for (size_t run = 1; run + 1 < runs.size(); ++run) {
    const auto offset = static_cast<int32_t>(first[run]);
    for (size_t i = runs[run]; i < runs[run + 1]; ++i) group[i] += group[i] >= 0 ? offset : 0;
  }
  const size_t count = first.back();
  first.pop_back();

  const Lists members = GroupBy(count, [&](const auto& add) {
    for (int32_t i = 0; i < std::ssize(group); ++i) {
      if (group[i] >= 0) add(group[i], i);
    }
  });
  row_sums.resize(count);
  rates = SumRows(count, count, fine.entries() + 2 * fine.size(), job, [&](size_t g, RowSum& sum) {
    double row_sum = 0;
    for (const int32_t i : members[g]) {
      row_sum += fine.row_sum(i);
      fine.ForEachEntry(i, [&](int32_t j, double value) {
        if (group[j] >= 0) {
          sum.Reserve(1);
          sum.Add(group[j], value);
        } else {
          row_sum += value;
        }
      });
    }
    row_sums[g] = row_sum;
  });
}

}  // namespace markval::numeric
