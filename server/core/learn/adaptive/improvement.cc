#include "server/core/learn/adaptive/improvement.h"

#include <algorithm>

#include "server/core/learn/adaptive/value_fit.h"

namespace markval::learn::adaptive {
namespace {

using trees::Tree;

constexpr int kFirstRounds = 2;  // On the logged behaviour's values.
constexpr int kRounds = 7;
constexpr int kValueTrees = 4;  // In each round.
constexpr int kAdvantageTrees = 5;
constexpr float kRate = 0.25;
constexpr Tree::Shape kShape{.depth = 4, .least_leaf = 20, .least_z = 2.5, .shrinkage = 200};
// An advantage that is fitted on few rows is off by about this share of one row's deviation.
constexpr float kNoise = 0.15;

// That of one action, as a function and at each point.
class Advantage {
 public:
  void Start(const Log& log, int32_t action, const Rows& rows) {
    auto [tree, untried] = Propensity::Of(log, action, rows);
    for (size_t node = 0; node < untried.size(); ++node)
      tree.nodes[node].value = untried[node] ? Improvement::kUntried : 0;
    at_.assign(log.points.size(), 0);
    if (std::ranges::count(untried, 1) > 0) Add(log, std::move(tree), 1);
    for (const int32_t i : rows) {
      if (log.rows[i].action == action && at_[log.rows[i].from] == 0) rows_.push_back(i);
    }
  }

  void Boost(const Log& log, View<float> values, Job& job) {
    Array<trees::Example> residuals(rows_.size());
    for (int count = 0; count < kAdvantageTrees; ++count) {
      job.Poll();
      for (size_t k = 0; k < rows_.size(); ++k) {
        const int32_t point = log.rows[rows_[k]].from;
        residuals[k] = {point, log.Surprise(rows_[k], values) - at_[point]};
      }
      Add(log, Tree::Grow(log.points, residuals, kShape), kRate);
    }
    double squares = 0;
    for (const trees::Example& residual : residuals) squares += residual.target * residual.target;
    variance_ = static_cast<float>(squares / std::max<double>(1, std::ssize(residuals)));
  }

  float operator[](size_t point) const { return at_[point]; }
  // Of the TD errors of its rows, about the function.
  float variance() const { return variance_; }
  const Rows& rows() const { return rows_; }
  trees::Forest& function() { return function_; }

 private:
  void Add(const Log& log, Tree tree, float weight) {
    const Array<uint8_t> leaves = tree.Leaves(log.points);
    for (size_t i = 0; i < at_.size(); ++i) at_[i] += weight * tree.nodes[leaves[i]].value;
    function_.Add(std::move(tree), weight);
  }

  Rows rows_;
  Array<float> at_;
  float variance_ = 0;
  trees::Forest function_;
};

// What the best action gains over another at a point, shrunk where noise could explain it. Gains
// that are only noise would add up over all later steps, and so make it seem best never to finish.
float SureGain(const Advantage& best, const Advantage& other, int32_t point, float noise) {
  const float gain = best[point] - other[point];
  const float variance = noise * noise * (best.variance() + other.variance());
  return gain > 0 ? gain / (1 + variance / (gain * gain)) : 0;
}

}  // namespace

Improvement Improvement::Of(const Log& log, const Rows& rows, Job& job) {
  std::vector<Advantage> advantages(log.actions);
  const auto for_each_action = [&](const auto& visit) {
    job.For(log.actions, 1, [&](size_t begin, size_t end) {
      for (size_t a = begin; a < end; ++a) visit(advantages[a], static_cast<int32_t>(a));
    });
  };
  for_each_action([&](Advantage& own, int32_t action) { own.Start(log, action, rows); });
  Rows tried;
  for (const Advantage& own : advantages) Append(tried, own.rows());
  std::ranges::sort(tried);

  Improvement found{.actions = Array<int32_t>(log.points.size(), 0)};
  Array<float> reward = log.reward;
  const auto pay_gains = [&](float noise) {
    for (const int32_t i : tried) {
      const int32_t point = log.rows[i].from;
      reward[i] = log.reward[i] + SureGain(advantages[found.actions[point]],
                                           advantages[log.rows[i].action], point, noise);
    }
  };
  ValueFit fit(log, tried, {}, {}, job);
  fit.Solve(reward);
  for (int round = -kFirstRounds; round < kRounds; ++round) {
    fit.BoostValues(kValueTrees);
    fit.Solve(reward);
    if (round < -1) continue;
    for_each_action([&](Advantage& own, int32_t /*action*/) { own.Boost(log, fit.values(), job); });
    for (size_t point = 0; point < found.actions.size(); ++point) {
      const auto best =
          std::ranges::max_element(advantages, {}, [&](auto& it) { return it[point]; });
      found.actions[point] = static_cast<int32_t>(best - advantages.begin());
    }
    pay_gains(round + 1 < kRounds ? kNoise : 0);
  }
  fit.Solve(reward);  // The policy is now fixed, and its values count all that it gains.
  found.values = fit.ValueFunction();
  for (Advantage& own : advantages) found.advantages.push_back(std::move(own.function()));
  return found;
}

}  // namespace markval::learn::adaptive
