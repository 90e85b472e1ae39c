#include "server/core/numeric/row_mix.h"

#include <algorithm>
#include <cassert>

namespace markval::numeric {

// Many entries in a narrow band are summed in a dense array.
void RowMix::Merge(size_t i, RowSum& sum) const {
  constexpr int64_t kLeastEntries = 32;
  int32_t low = INT32_MAX;
  int32_t high = 0;
  int64_t entries = 0;
  ForEachTerm(i, [&](size_t row, double /*weight*/) {
    const View<int32_t> columns = rows_->columns(row);
    assert(plain() || std::ranges::is_sorted(columns));
    if (columns.empty()) return;
    low = std::min(low, columns.front());
    high = std::max(high, columns.back());
    entries += std::ssize(columns);
  });
  if (plain() || entries < kLeastEntries || high - low > entries)
    return ForEachTerm(i, [&](size_t row, double weight) { sum.Add(*rows_, row, weight); });
  thread_local Array<double> buffer;
  buffer.assign(high - low + 1, 0);
  double* const band = buffer.data();
  ForEachTerm(i, [&](size_t row, double weight) {
    const View<int32_t> columns = rows_->columns(row);
    const double* const value = rows_->values(row).data();
    if (!columns.empty() && columns.back() - columns.front() + 1 == std::ssize(columns)) {
      double* const run = band + (columns.front() - low);
      for (size_t k = 0; k < columns.size(); ++k) run[k] += weight * value[k];
    } else {
      for (size_t k = 0; k < columns.size(); ++k) band[columns[k] - low] += weight * value[k];
    }
  });
  sum.Reserve(buffer.size());
  for (int32_t column = low; column <= high; ++column) sum.AddNew(column, band[column - low]);
}

SparseRows RowMix::Assemble(size_t columns, Job& job) const {
  return SumRows(size(), columns, entries_, job, [&](size_t i, RowSum& sum) { Merge(i, sum); });
}

}  // namespace markval::numeric
