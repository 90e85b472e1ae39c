#ifndef MARKVAL_SERVER_CORE_CRITERIA_CYCLES_H_
#define MARKVAL_SERVER_CORE_CRITERIA_CYCLES_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "server/core/base/error.h"
#include "server/core/criteria/transient.h"

namespace markval::criteria {

// What an episode that never ends is worth.
enum class Endless : uint8_t { kItsRewards, kInfinity, kMinusInfinity };

using StateNames = absl::FunctionRef<std::string(int32_t state)>;

// The refusal for a state that can gain without limit only at the risk of losing without limit.
absl::Status RisksBothInfinities(const std::string& state);

// The totals of a control problem with no terminal state, whatever cycles it has. A pair that may
// end the episode can have an infinite reward, or NaN for a risk of both infinities. Refuses a
// total that is undefined. REQUIRES: if any state can end the episode, all can. That holds in a
// strongly connected problem.
absl::StatusOr<Totals> SolveWithCycles(const bellman::Problem& problem, Endless endless,
                                       double allowance, View<double> guess, StateNames names,
                                       engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_CYCLES_H_
