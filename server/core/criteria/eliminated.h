#ifndef MARKVAL_SERVER_CORE_CRITERIA_ELIMINATED_H_
#define MARKVAL_SERVER_CORE_CRITERIA_ELIMINATED_H_

#include <optional>

#include "server/core/criteria/transient.h"

// Totals by elimination without subtraction. Each has a small relative error, however small it is
// and however many steps an episode takes. The problem must be as SolveTransient requires.
namespace markval::criteria {

// The totals of a chain, unless that takes more than `work`.
std::optional<Totals> Eliminate(const bellman::Problem& problem, double work,
                                engine::Monitor& monitor);

// Policy iteration from `policy`, with so much `work` for each elimination. It gives the totals
// only if it soon finds a policy against which every other pair is proven to lose.
std::optional<Totals> EliminatePolicies(const bellman::Problem& problem, Array<int32_t> policy,
                                        double work, engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_ELIMINATED_H_
