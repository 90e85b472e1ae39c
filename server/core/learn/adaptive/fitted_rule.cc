#include "server/core/learn/adaptive/fitted_rule.h"

#include "server/core/learn/adaptive/anchor_rule.h"
#include "server/core/learn/adaptive/tile_rule.h"
#include "server/core/learn/adaptive/tree_rule.h"

namespace markval::learn::adaptive {
namespace {

class OfRule final : public Estimate {
 public:
  OfRule(std::shared_ptr<const FittedRule> rule, std::shared_ptr<const FittedRule> explorer)
      : rule_(std::move(rule)), explorer_(std::move(explorer)) {}

  void Assess(const States& states, bool exploring, std::span<Knowledge> known,
              std::span<double> q) const override {
    (exploring ? explorer_ : rule_)->Assess(states, known, q);
  }
  std::shared_ptr<const Rule> rule() const override { return rule_; }

 private:
  const std::shared_ptr<const FittedRule> rule_;
  const std::shared_ptr<const FittedRule> explorer_;
};

}  // namespace

std::shared_ptr<const Estimate> EstimateOf(std::shared_ptr<const FittedRule> rule,
                                           std::shared_ptr<const FittedRule> explorer) {
  return std::make_shared<const OfRule>(std::move(rule), std::move(explorer));
}

std::shared_ptr<FittedRule> FittedRule::OfKind(std::string_view kind) {
  if (kind == TreeRule::kKind) return std::make_shared<TreeRule>();
  if (kind == AnchorRule::kKind) return std::make_shared<AnchorRule>();
  if (kind == TileRule::kKind) return std::make_shared<TileRule>();
  return nullptr;
}

void FittedRule::Assess(const States& points, std::span<Knowledge> known,
                        std::span<double> q) const {
  std::vector<double> scratch(q.empty() ? actions : 0);
  for (size_t i = 0; i < points.size(); ++i) {
    const std::span<double> row = q.empty() ? scratch : q.subspan(i * actions, actions);
    Values(points.point(i), row);
    known[i] = Greedy(row, minimize ? -1 : 1, 1);
  }
}

void FittedRule::Act(const States& points, int32_t* chosen) const {
  std::vector<Knowledge> known(points.size());
  Assess(points, known, {});
  std::ranges::transform(known, chosen, &Knowledge::action);
}

int32_t FittedRule::BestAllowed(const States& point, View<bool> allowed) const {
  std::vector<double> q(actions);
  Values(point.point(0), q);
  for (size_t a = 0; a < q.size(); ++a) q[a] = allowed[a] ? q[a] : NAN;
  return Greedy(q, minimize ? -1 : 1, 0).action;
}

}  // namespace markval::learn::adaptive
