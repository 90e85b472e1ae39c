#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_TREE_RULE_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_TREE_RULE_H_

#include <vector>

#include "server/core/learn/adaptive/fitted_rule.h"
#include "server/core/trees/tree.h"

namespace markval::learn::adaptive {

// Values and advantages that are sums of trees.
struct TreeRule final : FittedRule {
  static constexpr char kKind[] = "trees";

  TreeRule() { features = kKind; }

  void Exchange(Archive& archive, const Spaces& spaces) override;
  void Values(const double* point, std::span<double> q) const override;

  trees::Bins bins;
  trees::Forest values;
  std::vector<trees::Forest> advantages;  // For each action.
  double unit = 1;                        // As in Log.
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_TREE_RULE_H_
