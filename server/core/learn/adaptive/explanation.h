#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_EXPLANATION_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_EXPLANATION_H_

#include <string>
#include <vector>

#include "server/core/learn/adaptive/log.h"

namespace markval::learn::adaptive {

// A policy as a few lines, of which the first that holds decides.
struct DecisionList {
  // Fits the policy that takes these actions at the log's points.
  static DecisionList Of(const Log& log, View<int32_t> policy, const Spaces& spaces);

  std::vector<std::string> lines;
  Array<int32_t> actions;  // What they take at each point.
  double share = 0;        // Of the points, those where that is the policy's.
};

// For each column, its share of how much some functions change when one column is shuffled.
std::vector<double> Importance(const trees::Binned& points, View<const trees::Forest*> functions);

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_EXPLANATION_H_
