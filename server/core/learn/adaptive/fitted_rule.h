#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_FITTED_RULE_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_FITTED_RULE_H_

#include <memory>
#include <string_view>

#include "server/core/learn/estimate.h"

namespace markval::learn::adaptive {

// The greedy policy of some action values. It holds those alone, and none of the rows behind them.
struct FittedRule : Rule {
  // An empty one of the kind that its `features` name, or null.
  static std::shared_ptr<FittedRule> OfKind(std::string_view kind);

  virtual void Exchange(Archive& archive, const Spaces& spaces) = 0;
  // An entry for each action, which is NaN where that was not tried.
  virtual void Values(const double* point, std::span<double> q) const = 0;

  void Act(const States& points, int32_t* chosen) const override;
  int32_t BestAllowed(const States& point, View<bool> allowed) const override;
  // As in Estimate.
  void Assess(const States& points, std::span<Knowledge> known, std::span<double> q) const;

  int32_t actions = 0;
  bool minimize = false;
};

// The estimate that has a rule's values, and explores by another's.
std::shared_ptr<const Estimate> EstimateOf(std::shared_ptr<const FittedRule> rule,
                                           std::shared_ptr<const FittedRule> explorer);

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_FITTED_RULE_H_
