#ifndef MARKVAL_SERVER_CORE_MODEL_SHIFTS_H_
#define MARKVAL_SERVER_CORE_MODEL_SHIFTS_H_

#include <memory>

#include "server/core/model/model.h"

// Dynamics whose rows are shared up to a shift of their columns.
namespace markval::inline model {

// About how many entries Unshifted would store.
double UnshiftedEntries(const Dynamics& dynamics, Job& job);

// The same dynamics with the shifts written out. Pairs still share the rows that are then equal, if
// many are. It takes ghosts.
absl::StatusOr<Dynamics> Unshifted(const Dynamics& dynamics, Job& job);

// The same for a built model, which is itself the result if it has no shifts.
absl::StatusOr<std::shared_ptr<const Model>> Unshifted(std::shared_ptr<const Model> model,
                                                       Job& job);

// The rows of `from` that `source` lists, in that order, with `move(column, i)` applied to the
// columns of the ith.
template <typename Move>
SparseRows GatherRows(const SparseRows& from, View<uint32_t> source, Job& job, const Move& move) {
  constexpr size_t kRowsAhead = 16;
  SparseRows rows{Array<uint32_t>(source.size() + 1)};
  rows.begin[0] = 0;
  numeric::ForEach(source.size(), job,
                   [&](size_t i) { rows.begin[i + 1] = from.columns(source[i]).size(); });
  std::partial_sum(rows.begin.begin(), rows.begin.end(), rows.begin.begin());
  rows.column.resize(rows.begin.back());
  rows.value.resize(rows.begin.back());
  job.For(source.size(), numeric::Grain(source.size(), rows.begin.back()),
          [&](size_t begin, size_t end) {
            for (size_t i = begin; i < end; ++i) {
              from.Prefetch(source[std::min(i + kRowsAhead, end - 1)]);
              for (uint32_t to = rows.begin[i]; const uint32_t entry : from.entries(source[i])) {
                rows.column[to] = move(from.column[entry], i);
                rows.value[to++] = from.value[entry];
              }
            }
          });
  return rows;
}

// The entries of `from` that `source` lists. Empty if `from` is.
template <typename T>
Array<T> Gather(const Array<T>& from, View<uint32_t> source, Job& job) {
  Array<T> gathered(from.empty() ? 0 : source.size());
  numeric::ForEach(gathered.size(), job, [&](size_t i) { gathered[i] = from[source[i]]; });
  return gathered;
}

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_SHIFTS_H_
