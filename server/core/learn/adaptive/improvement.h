#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_IMPROVEMENT_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_IMPROVEMENT_H_

#include <vector>

#include "server/core/learn/adaptive/log.h"

namespace markval::learn::adaptive {

// A policy that is learned from some rows of a log. Trees for each action are boosted on the TD
// errors of the rows that take it, which gives its advantage. The values are then fitted again,
// with each row paid what its action fell short of the best. So every row counts in every fit, and
// their fixed point is the optimal one.
struct Improvement {
  // An advantage below half of this is of an action that the log does not try there.
  static constexpr float kUntried = -1e6;

  static Improvement Of(const Log& log, const Rows& rows, Job& job);

  trees::Forest values;
  std::vector<trees::Forest> advantages;  // For each action.
  Array<int32_t> actions;                 // The best at each point.
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_IMPROVEMENT_H_
