#ifndef MARKVAL_SERVER_CORE_CRITERIA_STAGES_H_
#define MARKVAL_SERVER_CORE_CRITERIA_STAGES_H_

#include "server/core/criteria/solve.h"

// Horizons in discrete time whose steps differ, or whose operator is not the usual one.
namespace markval::criteria {

// Whether a query is of that kind.
bool NeedsStages(const Query& query);

// Maximises `sign` times the value, or evaluates a policy, whose `weights` are given unless it has
// stages. The criterion is a Horizon, or a Reach with one and with no delay.
Solution SolveStages(const Model& model, const Query& query, View<double> weights, double sign,
                     engine::Monitor& monitor);

// Sets the solution's occupancy to the distribution over states at each stage, and at the end. A
// terminal state or target keeps what enters it, and what ends the episode leaves.
void AddTrace(const Model& model, const Query& query, const Plan& plan, Solution& solution,
              engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_STAGES_H_
