#ifndef MARKVAL_SERVER_CORE_MODEL_DECISION_TREE_H_
#define MARKVAL_SERVER_CORE_MODEL_DECISION_TREE_H_

#include <string>
#include <vector>

#include "server/core/model/model.h"

namespace markval::inline model {

// A policy as a few conditions on the states' variables.
struct DecisionTree {
  std::vector<std::string> lines;  // As in PolicyRules, in solve.proto.
  // What they take in each state: their action or, if that is not available, the nearest that is.
  Array<int32_t> actions;
  bool substitutes = false;  // Some state takes such a nearest action.
  double share = 1;          // Of the states with a choice, those where that is the policy's.
};

// Fits the policy that takes these `actions`, by splitting the states where that best separates
// them (Breiman, Friedman, Olshen and Stone 1984).
DecisionTree FitTree(const Model& model, View<int32_t> actions, Job& job);

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_DECISION_TREE_H_
