#ifndef MARKVAL_SERVER_CORE_CRITERIA_GAME_H_
#define MARKVAL_SERVER_CORE_CRITERIA_GAME_H_

#include "server/core/bellman/sets.h"
#include "server/core/criteria/total.h"

namespace markval::criteria {

struct RobustSolution {
  Solution solution;
  Array<double> chances;  // That nature gives each outcome.
  int32_t anywhere = 0;   // The state that it picks for Sets::anywhere.
};

// The greatest total reward, or that of the policy with these `weights`, where nature chooses from
// the sets at every step.
absl::StatusOr<RobustSolution> SolveGame(const Model& model, const bellman::Sets& sets,
                                         View<double> weights, const TotalRules& rules,
                                         bool optimistic, engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_GAME_H_
