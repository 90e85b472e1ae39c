#ifndef MARKVAL_SERVER_CORE_CRITERIA_TOTAL_H_
#define MARKVAL_SERVER_CORE_CRITERIA_TOTAL_H_

#include "server/core/criteria/cycles.h"
#include "server/core/criteria/solution.h"

namespace markval::criteria {

// How a total is counted.
struct TotalRules {
  // The states in which counting stops, with `at_target` added. Empty for none.
  View<uint8_t> target;
  double at_target = 0;
  // What it is worth never to stop there, whether the episode goes on or reaches a terminal state.
  Endless endless = Endless::kItsRewards;
  // How the tolerance is meant. A relative one needs values that all have one sign.
  enum class Accuracy : uint8_t { kAbsolute, kRelativeToNeighbours, kRelative };
  Accuracy accuracy = Accuracy::kAbsolute;
  View<uint8_t> missed;   // The states of `target` that add nothing. Empty for none.
  double tightening = 1;  // It aims at this share of the tolerance.
  View<double> guess;     // Finite values to start from. Empty for none.
};

// The greatest total reward, with the error of each value. A pair that may end the episode can have
// an infinite reward. REQUIRES: a control problem; see ChainOf.
absl::StatusOr<Solution> SolveTotal(const bellman::Problem& problem, const TotalRules& rules,
                                    StateNames names, engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_TOTAL_H_
