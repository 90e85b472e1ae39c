#ifndef MARKVAL_SERVER_CORE_BASE_LIMITS_H_
#define MARKVAL_SERVER_CORE_BASE_LIMITS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace markval::inline base {

// The sizes past which input is refused. docs/api.md lists them for users.
inline constexpr int32_t kMaxStates = 200'000'000;
inline constexpr int32_t kMaxClusterStates = 2'000'000'000;  // Over all ranks.
inline constexpr int32_t kMaxActions = 10'000'000;
// Pairs, transitions, and stages times states: each fits 31 bits.
inline constexpr int64_t kMaxEntries = 2'000'000'000;
inline constexpr int32_t kMaxLabelBytes = 1000;
// The numbers in a point, and the features of a dense basis.
inline constexpr int32_t kMaxDenseFeatures = 1 << 16;
// The weights of a dense least-squares system, and the features of a dense feature-level model.
inline constexpr int32_t kMaxDenseSystem = 4096;

// The limits that a server's owner can set. docs/operations.md says what each is of.
struct Limits {
  int64_t memory;
  int64_t states = kMaxStates;
  int64_t transitions = kMaxEntries;
  int64_t features = kMaxStates;
  int64_t lanes = 1 << 16;
  int64_t producers = 1'000'000;
  int64_t sessions = 10'000;
  int64_t streams = 4000;
  int64_t solves = 256;
  int64_t stall = 300;
};

// Those of this process. Change them only while it serves nobody.
Limits& limits();
// Takes `NAME=VALUE`.
absl::Status SetLimit(const std::string& setting);
// Refuses a `count` that is past the limit called `name`.
absl::Status CheckLimit(std::string_view name, int64_t count, int64_t limit);

// How far from 1 probabilities may sum and still be renormalised.
inline constexpr double kSumTolerance = 1e-5;
// How far below 0 a probability may be and still be taken as 0. That covers 1 - p - q in single
// precision.
inline constexpr double kNegativeTolerance = 1e-6;
inline constexpr size_t kMaxRewards = 100;        // That a model has names for.
inline constexpr int32_t kMaxStateColumns = 256;  // Of a log.
inline constexpr int32_t kMaxCategories = 2000;   // Of one of those.
// The largest reward, which leaves room for sums and squares of values to stay finite.
inline constexpr double kMaxReward = 1e100;
// The same for a coordinate, a feature or an importance ratio.
inline constexpr double kMaxFactor = 1e30;
inline constexpr double kLeastSide = 1 / kMaxFactor;  // Of a box.

// Refuses an option that is outside [0, 1].
absl::Status CheckShare(std::string_view name, double value);

}  // namespace markval::inline base

#endif  // MARKVAL_SERVER_CORE_BASE_LIMITS_H_
