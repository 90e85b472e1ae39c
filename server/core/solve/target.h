#ifndef MARKVAL_SERVER_CORE_SOLVE_TARGET_H_
#define MARKVAL_SERVER_CORE_SOLVE_TARGET_H_

#include "server/core/solve/solve.h"

namespace markval {

// The reward until one of `options.targets` is reached, or the probability that it is. Solves if
// `policy` is null.
absl::StatusOr<Solution> AnswerToTarget(const Model& model, const Policy* policy,
                                        SolveOptions options, Job& job);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_TARGET_H_
