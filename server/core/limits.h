#ifndef MARKVAL_SERVER_CORE_LIMITS_H_
#define MARKVAL_SERVER_CORE_LIMITS_H_

#include <cstdint>

namespace markval {

// The sizes past which input is refused. docs/api.md lists them for users.
inline constexpr int32_t kMaxStates = 200'000'000;
inline constexpr int32_t kMaxActions = 10'000'000;
// Pairs, transitions, and stages times states: each fits 31 bits.
inline constexpr int64_t kMaxEntries = 2'000'000'000;
inline constexpr int32_t kMaxLabelBytes = 1000;

// How far from 1 probabilities may sum and still be renormalised.
inline constexpr double kSumTolerance = 1e-5;
// The largest reward, which leaves room for sums and squares of values to stay finite.
inline constexpr double kMaxReward = 1e100;

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LIMITS_H_
