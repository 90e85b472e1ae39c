#include "server/core/learn/adaptive/evaluation.h"

#include <algorithm>
#include <cmath>

#include "server/core/learn/adaptive/value_fit.h"

namespace markval::learn::adaptive {
namespace {

constexpr int kRounds = 4;
constexpr int kValueTrees = 8;  // In each round.
constexpr int kWeightTrees = 5;
constexpr float kLeastPropensity = 0.02;

class Fold {
 public:
  Fold(const Log& log, const Array<int32_t>& policy, int fold, Evaluation& out, Job& job)
      : log_(log),
        fold_(fold),
        out_(out),
        job_(job),
        followed_(log.rows.size(), 1),
        propensity_(log.rows.size(), 1),
        gap_(log.rows.size(), -1) {
    if (!policy.empty()) Compare(policy);
    std::vector<int32_t> gap_of_leaf(log.edges.nodes.size(), -1);
    for (size_t i = 0; i < gap_.size(); ++i) {
      if (log.edge[i] == 0 || gap_[i] >= 0) continue;
      gap_[i] = GapOf(-1, log.edges, log.edge[i], gap_of_leaf);
    }
  }

  void Score() {
    const Rows training = log_.Training(fold_);
    Rows followed;
    Array<int32_t> starts;
    for (const int32_t i : training) {
      if (followed_[i]) followed.push_back(i);
      if (log_.rows[i].previous < 0) starts.push_back(log_.rows[i].from);
    }
    ValueFit fit(log_, std::move(followed), propensity_, std::move(starts), job_);
    fit.Solve(log_.reward);
    for (int round = 0; round < kRounds; ++round) {
      const bool last = round + 1 == kRounds;
      if (last) out_.values[fold_] = fit.ValueFunction();
      fit.BoostValues(kValueTrees);
      Array<trees::Example> residuals;
      residuals.reserve(training.size());
      for (const int32_t i : training) {
        const int32_t point = log_.rows[i].from;
        residuals.push_back({point, Inflow(i, fit) - fit.weights()[point]});
      }
      fit.Boost(std::move(residuals), kWeightTrees);
      if (last) fit.AddProducts();
      fit.Solve(log_.reward);
    }
    for (const int32_t i : log_.HeldOut(fold_)) {
      const Row& row = log_.rows[i];
      const float value = out_.row_values[i] = fit.values()[row.from];
      const float surprise = out_.surprises[i] = log_.Surprise(i, fit.values());
      out_.weights[i] = Weight(i, fit);
      out_.followed[i] = followed_[i];
      out_.scores[log_.episode[i]] += (row.previous < 0 ? value : 0) + Weight(i, fit) * surprise;
      const float carried = followed_[i] ? Inflow(i, fit) / propensity_[i] : 0;
      out_.remainders[log_.episode[i]] += (carried - Weight(i, fit)) * surprise;
      if (gap_[i] < 0 || (row.previous >= 0 && gap_[row.previous] >= 0)) continue;
      const double flow = std::max(Inflow(i, fit), 0.0F) / static_cast<double>(log_.episodes);
      out_.gaps[fold_][gap_[i]].flow += flow;
      out_.gaps[fold_][gap_[i]].value += flow * value;
    }
  }

 private:
  // Finds which rows follow the policy, and how likely each was to. In a gap, it is taken to do
  // what the log did.
  void Compare(const Array<int32_t>& policy) {
    std::vector<Rows> by_action(log_.actions);
    for (int32_t i = 0; i < std::ssize(log_.rows); ++i) {
      const int32_t action = policy[log_.rows[i].from];
      followed_[i] = action == log_.rows[i].action;
      if (action >= 0) by_action[action].push_back(i);
    }
    for (int32_t action = 0; action < log_.actions; ++action) {
      if (by_action[action].empty()) continue;
      job_.Poll();
      const auto [tree, untried] = Propensity::Of(log_, action, by_action[action]);
      std::vector<int32_t> gap_of_leaf(untried.size(), -1);
      for (const int32_t i : by_action[action]) {
        const int32_t leaf = tree.Leaf(log_.points[log_.rows[i].from]);
        propensity_[i] = std::max(tree.nodes[leaf].value, kLeastPropensity);
        if (!untried[leaf]) continue;
        gap_[i] = GapOf(action, tree, leaf, gap_of_leaf);
        followed_[i] = 1;
        propensity_[i] = 1;
      }
    }
  }

  int32_t GapOf(int32_t action, const trees::Tree& tree, int32_t leaf,
                std::vector<int32_t>& of_leaf) {
    std::vector<Evaluation::Gap>& gaps = out_.gaps[fold_];
    if (of_leaf[leaf] < 0) {
      of_leaf[leaf] = static_cast<int32_t>(gaps.size());
      gaps.push_back({action, tree, leaf});
    }
    return of_leaf[leaf];
  }

  float Weight(int32_t row, const ValueFit& fit) const {
    return followed_[row] ? fit.weights()[log_.rows[row].from] / propensity_[row] : 0;
  }
  // The weight with which the policy comes to a row's state, whose own weight is the mean of this.
  float Inflow(int32_t row, const ValueFit& fit) const {
    const int32_t previous = log_.rows[row].previous;
    return previous < 0 ? 1 : log_.gamma * Weight(previous, fit);
  }

  const Log& log_;
  const int fold_;
  Evaluation& out_;
  Job& job_;
  // For each row.
  Flags followed_;
  Array<float> propensity_;
  Array<int32_t> gap_;
};

}  // namespace

Evaluation Evaluation::Of(const Log& log, PolicyOfFold policy, Job& job) {
  const size_t rows = log.rows.size();
  Evaluation out{Array<double>(log.episodes, 0),
                 Array<double>(log.episodes, 0),
                 std::vector<trees::Forest>(log.folds()),
                 std::vector<std::vector<Gap>>(log.folds()),
                 Array<float>(rows),
                 Array<float>(rows),
                 Array<float>(rows),
                 Flags(rows)};
  job.For(log.folds(), 1, [&](size_t begin, size_t end) {
    for (auto fold = static_cast<int>(begin); std::cmp_less(fold, end); ++fold)
      Fold(log, policy(fold), fold, out, job).Score();
  });
  return out;
}

double Evaluation::OneMoreRow() const {
  constexpr size_t kRarity = 100;  // One TD error in so many is larger.
  float greatest = 0;
  Array<float> sizes;
  for (size_t i = 0; i < weights.size(); ++i) {
    greatest = std::max(greatest, std::abs(weights[i]));
    if (followed[i]) sizes.push_back(std::abs(surprises[i]));
  }
  if (sizes.empty()) return 0;
  const auto large = sizes.begin() + static_cast<ptrdiff_t>(sizes.size() / kRarity);
  std::ranges::nth_element(sizes, large, std::greater());
  return greatest * *large / static_cast<double>(scores.size());
}

std::vector<PastStep> Evaluation::Steps(const Log& log) const {
  std::vector<PastStep> steps(log.rows.size());
  for (size_t i = 0; i < steps.size(); ++i)
    steps[i] = {log.rows[i].previous, log.reward[i], row_values[i], surprises[i],
                followed[i] != 0 && log.edge[i] == 0};
  return steps;
}

}  // namespace markval::learn::adaptive
