#ifndef MARKVAL_SERVER_CORE_CRITERIA_TIMED_H_
#define MARKVAL_SERVER_CORE_CRITERIA_TIMED_H_

#include "server/core/criteria/horizon.h"

// A span of continuous time, at whose end each state pays its entry of `last`. Both aim at `share`
// of the tolerance, and give in the solution's `tolerance` the part of their bound that is
// rounding. They take shifts.
namespace markval::criteria {

// For a given policy, or a problem with no choices.
Solution SolveTimedChain(const bellman::Problem& problem, const Span& span, View<double> last,
                         double share, engine::Monitor& monitor);

// For the best policy, which may change its action at any moment. The solution has its first
// actions.
Solution SolveTimedControl(const bellman::Problem& problem, const Span& span, View<double> last,
                           double share, engine::Monitor& monitor);

// The rate at which a span's discount takes value away. At gamma = 0 it is only very large.
inline double DiscountRate(double gamma) { return -std::log(std::max(gamma, 1e-300)); }

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_TIMED_H_
