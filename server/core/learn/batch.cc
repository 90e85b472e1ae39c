#include "server/core/learn/batch.h"

#include <algorithm>
#include <limits>

#include "server/core/limits.h"

namespace markval {
namespace {

// The usual case, in which all is well, is one loop with no early exit, which is vectorised.
[[gnu::target_clones("avx2", "default")]] bool AllBelow(View<int32_t> column, uint32_t end) {
  uint32_t largest = 0;
  for (const int32_t entry : column) largest = std::max(largest, static_cast<uint32_t>(entry));
  return largest < end;
}

[[gnu::target_clones("avx2", "default")]] bool AllWithin(View<double> column, double low,
                                                         double high) {
  int64_t faults = 0;
  for (const double entry : column) faults += (entry >= low) & (entry <= high) ? 0 : 1;
  return faults == 0;
}

// Names the first entry that is not `valid`, which takes a run of entries.
template <typename T, typename Valid>
absl::Status CheckColumn(const char* name, View<T> column, const Valid& valid,
                         const std::string& rule) {
  if (column.empty() || valid(column)) return absl::OkStatus();
  size_t row = 0;
  while (valid(column.subspan(row, 1))) ++row;
  return AtRow(row, Error(kBadBatch, "{} is {}; it must be {}", name, column[row], rule));
}

}  // namespace

int64_t Batch::Episodes() const {
  // As bytes, which the compiler can count many at a time.
  const auto* one =
      reinterpret_cast<const uint8_t*>((terminated.empty() ? truncated : terminated).data());
  const auto* other =
      reinterpret_cast<const uint8_t*>((truncated.empty() ? terminated : truncated).data());
  uint32_t episodes = 0;
  for (size_t i = 0; i < std::max(terminated.size(), truncated.size()); ++i)
    episodes += one[i] | other[i];
  return episodes;
}

absl::Status CheckIndices(const char* name, View<int32_t> column, int32_t count) {
  return CheckColumn(
      name, column, [count](View<int32_t> run) { return AllBelow(run, count); },
      fmt::format("from 0 to {}", count - 1));
}

absl::Status CheckBatch(const Batch& batch, int32_t states, int32_t actions) {
  struct Shape {
    const char* name;
    size_t size;
    bool optional;
  };
  for (const auto [name, size, optional] :
       {Shape{"state", batch.state.size(), false}, Shape{"action", batch.action.size(), false},
        Shape{"next_state", batch.next_state.size(), false},
        Shape{"terminated", batch.terminated.size(), true},
        Shape{"truncated", batch.truncated.size(), true}, Shape{"lane", batch.lane.size(), true},
        Shape{"probability", batch.probability.size(), true}}) {
    if (size != batch.size() && !(optional && size == 0)) {
      return Error(kBadBatch, "{} has {} entries and reward has {}; they must match", name, size,
                   batch.size());
    }
  }
  absl::Status first;
  for (absl::Status status :
       {CheckIndices("state", batch.state, states), CheckIndices("action", batch.action, actions),
        CheckColumn(
            "reward", batch.reward,
            [](View<double> run) { return AllWithin(run, -kMaxReward, kMaxReward); },
            "finite and within 1e100 of zero"),
        CheckIndices("next_state", batch.next_state, states),
        CheckIndices("lane", batch.lane, std::numeric_limits<int32_t>::max()),
        CheckColumn(
            "probability", batch.probability,
            [](View<double> run) {
              return AllWithin(run, std::numeric_limits<double>::denorm_min(), 1);
            },
            "above 0 and at most 1")}) {
    if (!status.ok() && (first.ok() || RowOf(status) < RowOf(first))) first = std::move(status);
  }
  return first;
}

}  // namespace markval
