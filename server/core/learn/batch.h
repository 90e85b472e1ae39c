#ifndef MARKVAL_SERVER_CORE_LEARN_BATCH_H_
#define MARKVAL_SERVER_CORE_LEARN_BATCH_H_

#include <cstdint>

#include "server/core/base/error.h"
#include "server/core/model/labels.h"

namespace markval::learn {

// Transitions, with the columns and meaning of Transitions in session.proto.
struct Batch {
  States state;
  View<int32_t> action;
  View<double> reward;
  States next_state;
  View<bool> terminated;
  View<bool> truncated;
  View<int32_t> lane;
  View<double> probability;
  View<int32_t> observation;

  size_t size() const { return action.size(); }
  int32_t Lane(size_t i) const { return lane.empty() ? 0 : lane[i]; }
  bool Terminated(size_t i) const { return !terminated.empty() && terminated[i]; }
  bool Truncated(size_t i) const { return !truncated.empty() && truncated[i]; }
  Batch Part(size_t begin, size_t count) const;
};

// Checks shapes and ranges. An error about one transition has the first such as its row.
absl::Status CheckBatch(const Batch& batch, const Spaces& spaces);

// The same for a batch that has observations in place of states, but for their range.
absl::Status CheckObservations(const Batch& batch, const Spaces& spaces, bool needs_rewards);

// Checks that the column `name` holds states of `spaces`. Points may lie outside its box.
absl::Status CheckStates(const char* name, const States& states, const Spaces& spaces);

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_BATCH_H_
