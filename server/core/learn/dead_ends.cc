#include "server/core/learn/dead_ends.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "server/core/learn/samples.h"

namespace markval::learn {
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
  approximate::Anchor& anchor = table_.anchors[debt.anchor];
  // Steps only shrink, so later visits have left at least this much of the charge, and no more is
  // paid back than remains. An anchor whose visits have changed sign has started afresh.
  const double left = anchor.visits * debt.visits < 0
                          ? 0
                          : std::pow(debt.keeps, std::abs(anchor.visits - debt.visits));
  anchor.value += debt.share * left * (price - std::exchange(debt.price, price));
}

void DeadEnds::Worsen(double reward) {
  facts_.worst = kSlack * sign_ * reward;
  const double price = Price();
  for (auto& [feature, dead_end] : by_feature_) {
    for (Debt& debt : dead_end.debts) Reprice(debt, price);
  }
}

bool DeadEnds::HasData(int32_t feature) const {
  const auto actions = static_cast<size_t>(table_.actions);
  return std::ranges::any_of(
      View<approximate::Anchor>(table_.anchors).subspan(feature * actions, actions),
      &approximate::Anchor::known);
}

bool DeadEnds::IsUnmarkedEnd(int32_t feature) const {
  const auto found = by_feature_.find(feature);
  return found != by_feature_.end() && found->second.entries >= kVisitsToTrust &&
         facts_.ends == 0 && table_.setup->map().traits().finite;
}

bool DeadEnds::Enter(int32_t slot, int32_t feature) {
  for (auto at = held_.lower_bound(slot); at != held_.end() && at->first == slot;
       at = held_.erase(at)) {
    Debt debt = at->second.debt;
    if (HasData(debt.feature) || IsUnmarkedEnd(debt.feature)) continue;
    Reprice(debt, Price());
    std::vector<Debt>& debts = by_feature_[debt.feature].debts;
    if (debts.size() < kMostDebts) debts.push_back(debt);
  }
  DeadEnd& dead_end = by_feature_[feature];
  ++dead_end.entries;
  if (!IsUnmarkedEnd(feature)) return true;
  for (Debt& debt : dead_end.debts) Reprice(debt, 0);
  dead_end.debts.clear();
  return false;
}

void DeadEnds::Charge(int32_t slot, int32_t feature, int32_t anchor, double step, double weight) {
  const Debt debt{feature,
                  anchor,
                  step * options_.gamma,
                  table_.anchors[anchor].visits,
                  std::max(1 - step / weight, 0.0),
                  0};
  held_.emplace(slot, Held{debt, slot, 0});
}

void DeadEnds::Hide() {
  for (const Held& held : held_ | std::views::values | std::views::reverse)
    table_.anchors[held.debt.anchor].value = held.uncharged;
}

void DeadEnds::Show() {
  std::erase_if(held_, [&](const auto& entry) { return HasData(entry.second.debt.feature); });
  for (auto& [slot, held] : held_) {
    Debt debt = held.debt;
    held.uncharged = table_.anchors[debt.anchor].value;
    if (!IsUnmarkedEnd(debt.feature)) Reprice(debt, Price());
  }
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
  for (auto& [slot, held] : held_) WidenIndices({&held.debt.anchor, 1}, old_actions, actions);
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
  std::vector<Held> held;
  for (const auto& [slot, charge] : held_) held.push_back(charge);
  archive("facts", facts_);
  archive("features", features);
  archive("entries", entries);
  archive("debts", debts);
  archive("held", held);
  archive.Within(held | std::views::transform([](const Held& one) { return one.debt.anchor; }),
                 table_.anchors.size(), "held");
  archive.Within(held | std::views::transform([](const Held& one) { return one.debt.feature; }),
                 table_.anchors.size() / std::max(table_.actions, 1), "held");
  archive.Require(features.size() == entries.size(), "entries");
  archive.Within(debts | std::views::transform(&Debt::anchor), table_.anchors.size(), "debts");
  if (!archive.loading()) return;
  for (size_t i = 0; i < features.size(); ++i) by_feature_[features[i]].entries = entries[i];
  for (const Debt& debt : debts) by_feature_[debt.feature].debts.push_back(debt);
  for (const Held& charge : held) held_.emplace(charge.slot, charge);
}

}  // namespace markval::learn
