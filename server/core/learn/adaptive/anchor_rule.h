#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_ANCHOR_RULE_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_ANCHOR_RULE_H_

#include <memory>
#include <vector>

#include "server/core/learn/adaptive/fitted_rule.h"
#include "server/core/learn/adaptive/neighbours.h"

namespace markval::learn::adaptive {

// Action values at anchors, which are mixed for any other point.
struct AnchorRule final : FittedRule {
  static constexpr char kKind[] = "anchors";

  AnchorRule() { features = kKind; }

  void Exchange(Archive& archive, const Spaces& spaces) override;
  void Values(const double* point, std::span<double> q) const override;

  std::vector<double> scales;
  Array<double> anchors;                    // Times those.
  std::shared_ptr<const Neighbours> index;  // Of the anchors.
  Array<double> anchor_q;                   // A row for each anchor.
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_ANCHOR_RULE_H_
