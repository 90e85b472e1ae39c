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
                         std::string_view rule) {
  if (column.empty() || valid(column)) return absl::OkStatus();
  size_t row = 0;
  while (valid(column.subspan(row, 1))) ++row;
  return AtRow(row, Error(kBadBatch, "{} is {}; it must be {}", name, column[row], rule));
}

absl::Status CheckIndices(const char* name, View<int32_t> column, int32_t count) {
  const auto valid = [count](View<int32_t> run) { return AllBelow(run, count); };
  if (column.empty() || valid(column)) return absl::OkStatus();
  return CheckColumn(name, column, valid, fmt::format("from 0 to {}", count - 1));
}

absl::Status CheckShape(const char* name, const States& states, const Spaces& spaces) {
  const size_t dimension = spaces.box.dimension();
  if (dimension == 0 ? !states.numbers.empty() : !states.index.empty()) {
    return Error(kBadBatch, "{} holds {}, but the states are {}", name,
                 dimension == 0 ? "points" : "indices", dimension == 0 ? "finite" : "points");
  }
  if (dimension == 0 || states.numbers.size() % dimension == 0) return absl::OkStatus();
  return Error(kBadBatch, "{} has {} numbers, and each point needs {}", name, states.numbers.size(),
               dimension);
}

}  // namespace

Batch Batch::Part(size_t begin, size_t count) const {
  const auto part = [&](auto column) {
    return column.empty() ? column : column.subspan(begin, count);
  };
  return {state.Part(begin, count), part(action),    part(reward), next_state.Part(begin, count),
          part(terminated),         part(truncated), part(lane),   part(probability)};
}

absl::Status CheckStates(const char* name, const States& states, const Spaces& spaces) {
  RETURN_IF_ERROR(CheckShape(name, states, spaces));
  RETURN_IF_ERROR(CheckIndices(name, states.index, spaces.states.size()));
  const absl::Status status = CheckColumn(
      name, states.numbers,
      [](View<double> run) { return AllWithin(run, -kMaxFactor, kMaxFactor); },
      "finite and within 1e30 of zero");
  return status.ok() ? status : AtRow(*RowOf(status) / states.dimension, status);
}

absl::Status CheckBatch(const Batch& batch, const Spaces& spaces) {
  RETURN_IF_ERROR(CheckShape("state", batch.state, spaces));
  RETURN_IF_ERROR(CheckShape("next_state", batch.next_state, spaces));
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
       {CheckStates("state", batch.state, spaces),
        CheckIndices("action", batch.action, spaces.actions.size()),
        CheckColumn(
            "reward", batch.reward,
            [](View<double> run) { return AllWithin(run, -kMaxReward, kMaxReward); },
            "finite and within 1e100 of zero"),
        CheckStates("next_state", batch.next_state, spaces),
        CheckIndices("lane", batch.lane, std::numeric_limits<int32_t>::max()),
        CheckColumn(
            "probability", batch.probability,
            [](View<double> run) { return AllWithin(run, 1 / kMaxFactor, 1); },
            "from 1e-30 to 1")}) {
    if (!status.ok() && (first.ok() || RowOf(status) < RowOf(first))) first = std::move(status);
  }
  return first;
}

}  // namespace markval
