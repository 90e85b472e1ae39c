#include "server/core/learn/batch.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/core/limits.h"

namespace markval {
namespace {

// Names the first entry that is not `valid`. The usual case is one loop with no early exit, which
// the compiler vectorises.
template <typename T, typename Valid>
absl::Status CheckColumn(const char* name, View<T> column, const Valid& valid,
                         const std::string& rule) {
  uint32_t faults = 0;
  for (const T entry : column) faults += valid(entry) ? 0 : 1;
  if (faults == 0) return absl::OkStatus();
  const auto bad = std::ranges::find_if_not(column, valid);
  return AtRow(bad - column.begin(), Error(kBadBatch, "{} is {}; it must be {}", name, *bad, rule));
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
      name, column,
      [count](int32_t index) {
        return static_cast<uint32_t>(index) < static_cast<uint32_t>(count);
      },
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
            "reward", batch.reward, [](double reward) { return std::abs(reward) <= kMaxReward; },
            "finite and within 1e100 of zero"),
        CheckIndices("next_state", batch.next_state, states),
        CheckIndices("lane", batch.lane, std::numeric_limits<int32_t>::max()),
        CheckColumn(
            "probability", batch.probability, [](double p) { return (p > 0) & (p <= 1); },
            "above 0 and at most 1")}) {
    if (!status.ok() && (first.ok() || RowOf(status) < RowOf(first))) first = std::move(status);
  }
  return first;
}

}  // namespace markval
