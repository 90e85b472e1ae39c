#ifndef MARKVAL_SERVER_CORE_CRITERIA_TARGET_H_
#define MARKVAL_SERVER_CORE_CRITERIA_TARGET_H_

#include "server/core/bellman/problem.h"
#include "server/core/criteria/solve.h"

// Questions about reaching some states. Both maximise `sign` times the value, or evaluate the
// policy that has these `weights`.
namespace markval::criteria {

absl::StatusOr<Solution> SolveReach(const Model& model, const Reach& reach, View<double> weights,
                                    double sign, engine::Monitor& monitor);

absl::StatusOr<Solution> SolveRewardUntil(const Model& model, const RewardUntil& until,
                                          View<double> weights, double sign,
                                          engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_TARGET_H_
