#ifndef MARKVAL_SERVER_CORE_CRITERIA_CLASS_GAINS_H_
#define MARKVAL_SERVER_CORE_CRITERIA_CLASS_GAINS_H_

#include <vector>

#include "server/core/bellman/components.h"
#include "server/core/bellman/operator.h"
#include "server/core/engine/monitor.h"

namespace markval::criteria {

struct ClassGains {
  // For each class, its best gain lies in [low - rounding, high + rounding].
  std::vector<bellman::Residual> gains;
  Array<int32_t> policy;  // It earns at least the low end, less the slack.
  Array<double> bias;     // As of the last class to be settled.
};

struct GainGoal {
  double radius = 0;  // Rounding may stand in its way.
  double slack = 0;   // Pairs closer than this tie.
  bool sign_will_do = false;
  View<double> start;  // A bias to begin from, or empty.
};

// The best gain of each of `classes`. For any v and d = Tv - v, it lies between the least and the
// greatest d in the class, and the greedy policy earns at least the least (Odoni 1969).
// REQUIRES: every state is in a class, which cannot be left and has one best gain. On a cluster,
// there is one class.
ClassGains FindClassGains(const bellman::Problem& problem, const bellman::Components& classes,
                          const GainGoal& goal, engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_CLASS_GAINS_H_
