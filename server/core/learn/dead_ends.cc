#include "server/core/learn/dead_ends.h"

#include <algorithm>
#include <utility>

#include "server/core/learn/samples.h"

namespace markval {
namespace {

// The worst reward is taken as a little worse than seen, so that it seldom has to change.
constexpr double kSlack = 1.25;
// A state's later charges are never paid back, which bounds the memory.
constexpr size_t kMostDebts = 256;

}  // namespace

double DeadEnds::Price() const {
  const double horizon =
      options_.gamma < 1 ? 1 / (1 - options_.gamma) : static_cast<double>(table_.anchors.size());
  return options_.Possible().Clamp(sign_ * facts_.worst * horizon);
}

void DeadEnds::Reprice(Debt& debt, double price) {
  Anchor& anchor = table_.anchors[debt.anchor];
  // Later visits have washed out about this much of the step.
  const double left = anchor.visits > debt.visits ? debt.visits / anchor.visits : 1;
  anchor.value += debt.share * left * (price - std::exchange(debt.price, price));
}

void DeadEnds::Worsen(double reward) {
  facts_.worst = kSlack * sign_ * reward;
  for (auto& [feature, dead_end] : by_feature_) {
    for (Debt& debt : dead_end.debts) Reprice(debt, Price());
  }
}

bool DeadEnds::Enter(int32_t feature) {
  DeadEnd& dead_end = by_feature_[feature];
  if (++dead_end.entries < kVisitsToTrust || facts_.ends != 0 ||
      !table_.setup->map().traits().finite)
    return true;
  for (Debt& debt : dead_end.debts) Reprice(debt, 0);
  dead_end.debts.clear();
  return false;
}

void DeadEnds::Charge(int32_t feature, int32_t anchor, double step) {
  Debt debt{feature, anchor, step * options_.gamma, table_.anchors[anchor].visits, 0};
  Reprice(debt, Price());
  std::vector<Debt>& debts = by_feature_[feature].debts;
  if (debts.size() < kMostDebts) debts.push_back(debt);
}

void DeadEnds::Leave(int32_t feature) {
  const auto found = by_feature_.find(feature);
  if (found == by_feature_.end()) return;
  for (Debt& debt : found->second.debts) Reprice(debt, 0);
  by_feature_.erase(found);
}

void DeadEnds::Widen(int32_t old_actions, int32_t actions) {
  for (auto& [feature, dead_end] : by_feature_) {
    for (Debt& debt : dead_end.debts) WidenIndices({&debt.anchor, 1}, old_actions, actions);
  }
}

void DeadEnds::Exchange(Archive& archive) {
  std::vector<int32_t> features;
  std::vector<double> entries;
  std::vector<Debt> debts;
  for (const auto& [feature, dead_end] : by_feature_) {
    features.push_back(feature);
    entries.push_back(dead_end.entries);
    debts.insert(debts.end(), dead_end.debts.begin(), dead_end.debts.end());
  }
  archive("facts", facts_);
  archive("features", features);
  archive("entries", entries);
  archive("debts", debts);
  archive.Require(features.size() == entries.size(), "entries");
  archive.Within(debts | std::views::transform(&Debt::anchor), table_.anchors.size(), "debts");
  if (!archive.loading()) return;
  for (size_t i = 0; i < features.size(); ++i) by_feature_[features[i]].entries = entries[i];
  for (const Debt& debt : debts) by_feature_[debt.feature].debts.push_back(debt);
}

}  // namespace markval
