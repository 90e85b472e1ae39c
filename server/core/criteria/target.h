#ifndef MARKVAL_SERVER_CORE_CRITERIA_TARGET_H_
#define MARKVAL_SERVER_CORE_CRITERIA_TARGET_H_

#include "server/core/bellman/problem.h"
#include "server/core/criteria/solve.h"

// Questions about reaching some states. Both maximise `sign` times the value, or evaluate a policy.
// `given` has the model's dynamics without shifts, and its rewards times `sign`.
namespace markval::criteria {

// For each pair, `sign` times its chance of ending the episode as it enters the target.
Array<double> EndingHits(const Model& model, const Flags& target, double sign, Job& job);

absl::StatusOr<Solution> SolveReach(const Model& model, const bellman::Problem& given,
                                    const Reach& reach, double sign, engine::Monitor& monitor);

absl::StatusOr<Solution> SolveRewardUntil(const Model& model, const bellman::Problem& given,
                                          const RewardUntil& until, double sign,
                                          engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_TARGET_H_
