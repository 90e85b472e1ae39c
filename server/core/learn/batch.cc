#include "server/core/learn/batch.h"

#include <algorithm>
#include <array>
#include <limits>

#include "server/core/base/limits.h"
#include "server/core/numeric/dense.h"

namespace markval::learn {
namespace {

bool AllBelow(View<int32_t> column, int32_t end) {
  return numeric::AllBelow(column.data(), column.size(), end);
}

bool AllWithin(View<double> column, double low, double high) {
  return numeric::AllWithin(column.data(), column.size(), &low, &high, 1);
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

struct Size {
  const char* name;
  size_t entries;
  bool optional = true;
};

// Checks all but the states, which have these `sizes` and `faults`.
absl::Status CheckRest(const Batch& batch, const Spaces& spaces, std::array<Size, 3> sizes,
                       std::array<absl::Status, 2> faults) {
  for (const auto [name, entries, optional] :
       {sizes[0], sizes[1], sizes[2], Size{"terminated", batch.terminated.size()},
        Size{"truncated", batch.truncated.size()}, Size{"lane", batch.lane.size()},
        Size{"probability", batch.probability.size()}}) {
    if (entries != batch.size() && !(optional && entries == 0)) {
      return Error(kBadBatch, "{} has {} entries and action has {}; they must match", name, entries,
                   batch.size());
    }
  }
  absl::Status first;
  for (absl::Status status :
       {faults[0], CheckIndices("action", batch.action, spaces.actions.size()),
        CheckColumn(
            "reward", batch.reward,
            [](View<double> run) { return AllWithin(run, -kMaxReward, kMaxReward); },
            "finite and within 1e100 of zero"),
        faults[1], CheckIndices("lane", batch.lane, std::numeric_limits<int32_t>::max()),
        CheckColumn(
            "probability", batch.probability,
            [](View<double> run) { return AllWithin(run, 1 / kMaxFactor, 1); },
            "from 1e-30 to 1")}) {
    if (!status.ok() && (first.ok() || RowOf(status) < RowOf(first))) first = std::move(status);
  }
  return first;
}

}  // namespace

Batch Batch::Part(size_t begin, size_t count) const {
  const auto part = [&](auto column) {
    return column.empty() ? column : column.subspan(begin, count);
  };
  const auto places = [&](const States& states) {
    return states.index.empty() && states.numbers.empty() ? states : states.Part(begin, count);
  };
  return {places(state),   part(action), part(reward),      places(next_state), part(terminated),
          part(truncated), part(lane),   part(probability), part(observation)};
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
  if (!batch.observation.empty())
    return Error(kBadBatch, "observation needs a session with a POMDP as its model");
  RETURN_IF_ERROR(CheckShape("state", batch.state, spaces));
  RETURN_IF_ERROR(CheckShape("next_state", batch.next_state, spaces));
  return CheckRest(batch, spaces,
                   {{{"state", batch.state.size(), false},
                     {"reward", batch.reward.size(), false},
                     {"next_state", batch.next_state.size(), false}}},
                   {CheckStates("state", batch.state, spaces),
                    CheckStates("next_state", batch.next_state, spaces)});
}

absl::Status CheckObservations(const Batch& batch, const Spaces& spaces, bool needs_rewards) {
  for (const States& states : {batch.state, batch.next_state}) {
    if (states.index.empty() && states.numbers.empty()) continue;
    return Error(kBadBatch, "the session tracks beliefs; send observations and no states");
  }
  return CheckRest(batch, spaces,
                   {{{"observation", batch.observation.size(), false},
                     {"reward", batch.reward.size(), !needs_rewards},
                     {"state", 0}}},
                   {});
}

}  // namespace markval::learn
