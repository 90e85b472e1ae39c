#ifndef MARKVAL_SERVER_CORE_CRITERIA_ROBUST_H_
#define MARKVAL_SERVER_CORE_CRITERIA_ROBUST_H_

#include "server/core/criteria/solve.h"

// The worst or best case, where probabilities are known only to lie in sets.
namespace markval::criteria {

// A query's sets, with rewards that count what its criterion does, times `sign`.
bellman::Sets SetsFor(const Stage& stage, const Query& query, double sign);

// Maximises `sign` times the value, or evaluates the policy with these `weights`. REQUIRES: the
// criterion is not the average, and has no horizon.
absl::StatusOr<Solution> SolveRobust(const Model& model, const Query& query, View<double> weights,
                                     double sign, engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_ROBUST_H_
