#ifndef MARKVAL_SERVER_CORE_LEARN_BATCH_H_
#define MARKVAL_SERVER_CORE_LEARN_BATCH_H_

#include <cstdint>

#include "server/core/array.h"
#include "server/core/error.h"

namespace markval {

// Transitions, with the columns and meaning of Transitions in session.proto.
struct Batch {
  View<int32_t> state;
  View<int32_t> action;
  View<double> reward;
  View<int32_t> next_state;
  View<bool> terminated;
  View<bool> truncated;
  View<int32_t> lane;
  View<double> probability;

  size_t size() const { return reward.size(); }
  bool Terminated(size_t i) const { return !terminated.empty() && terminated[i]; }
  bool Truncated(size_t i) const { return !truncated.empty() && truncated[i]; }
  int64_t Episodes() const;
};

// Checks shapes and ranges. An error about one transition has the first such as its row.
absl::Status CheckBatch(const Batch& batch, int32_t states, int32_t actions);

// Checks that every entry of the column `name` is in [0, count).
absl::Status CheckIndices(const char* name, View<int32_t> column, int32_t count);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LEARN_BATCH_H_
