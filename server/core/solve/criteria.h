#ifndef MARKVAL_SERVER_CORE_SOLVE_CRITERIA_H_
#define MARKVAL_SERVER_CORE_SOLVE_CRITERIA_H_

#include "server/core/solve/bellman.h"
#include "server/core/solve/monitor.h"

// The criteria, each in its own file with the proof of its bound. All maximise. They fill in the
// values, the bound, the tolerance, the stop reason and, for control, a policy of pairs.
namespace markval {

Solution SolveDiscounted(const Problem& problem, double gamma, Monitor& monitor);

// `next` comes in with the terminal values, and goes out with those of the second stage.
Solution SolveHorizon(const Problem& problem, double gamma, int32_t horizon, bool all_stages,
                      Array<double>& next, Monitor& monitor);

// The rest take only control problems; see ChainOf. `spaces` names states in refusals.
absl::StatusOr<Solution> SolveTotal(const Problem& problem, const Spaces& spaces, Monitor& monitor);
absl::StatusOr<Solution> SolveAverage(const Problem& problem, const Spaces& spaces,
                                      Monitor& monitor);

// The total reward, where some policy surely ends the episode or reaches a terminal state, and any
// that may not loses without limit.
Solution SolveTransient(const Problem& problem, Monitor& monitor);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_CRITERIA_H_
