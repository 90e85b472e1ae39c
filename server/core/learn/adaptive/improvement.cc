#include "server/core/learn/adaptive/improvement.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "server/core/learn/adaptive/value_fit.h"

namespace markval::learn::adaptive {
namespace {

using trees::Tree;

constexpr int kFirstRounds = 2;  // On the logged behaviour's values.
constexpr int kRounds = 7;
constexpr int kValueTrees = 4;  // In each round.
constexpr int kAdvantageTrees = 5;
constexpr float kRate = 0.25;
// Each tree sees half of one action's rows, in which deeper ones find mostly noise.
constexpr Tree::Shape kShape{.depth = 3, .least_leaf = 20, .least_z = 2.5, .shrinkage = 200};
// An advantage that is fitted on few rows is off by about this share of one row's deviation.
constexpr float kNoise = 0.25;

// That of one action, as a function and at each point, from half of the rows that take it.
class Advantage {
 public:
  static std::array<Advantage, 2> Halves(const Log& log, int32_t action, const Rows& rows) {
    auto [tree, untried] = Propensity::Of(log, action, rows);
    for (size_t node = 0; node < untried.size(); ++node)
      tree.nodes[node].value = untried[node] ? Improvement::kUntried : 0;
    Advantage first;
    first.at_.assign(log.points.size(), 0);
    if (std::ranges::count(untried, 1) > 0) first.Add(log, std::move(tree), 1);
    std::array halves{first, first};
    for (size_t count = 0; const int32_t i : rows) {
      if (log.rows[i].action == action && first[log.rows[i].from] == 0)
        halves[count++ % 2].rows_.push_back(i);
    }
    return halves;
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

// Those of all actions.
class Advantages {
 public:
  Advantages(const Log& log, const Rows& rows, Job& job) : log_(log), job_(job), of_(log.actions) {
    job.For(of_.size(), 1, [&](size_t action, size_t /*end*/) {
      of_[action] = Advantage::Halves(log, static_cast<int32_t>(action), rows);
    });
  }

  // The rows that they are fitted on.
  Rows Tried() const {
    Rows tried;
    for (const Advantage& half : of_ | std::views::join) Append(tried, half.rows());
    std::ranges::sort(tried);
    return tried;
  }

  void Boost(View<float> values) {
    job_.For(2 * of_.size(), 1,
             [&](size_t i, size_t /*end*/) { of_[i / 2][i % 2].Boost(log_, values, job_); });
  }

  float Mean(int32_t action, size_t point) const {
    return (of_[action][0][point] + of_[action][1][point]) / 2;
  }
  int32_t Best(size_t point) const {
    return Greatest([&](int32_t action) { return Mean(action, point); });
  }

  // What the best action gains over one that was `taken`. Gains that are only noise would add up
  // over all later steps, and so make it seem best never to finish. So each half values the other's
  // choice (van Hasselt 2010), and the gain is shrunk where noise could still explain it.
  float SureGain(int32_t taken, size_t point) const {
    float gain = 0;
    float variance = 0;
    for (const int half : {0, 1}) {
      const int32_t best = Greatest([&](int32_t action) { return of_[action][1 - half][point]; });
      gain += (of_[best][half][point] - of_[taken][half][point]) / 2;
      variance += (of_[best][half].variance() + of_[taken][half].variance()) / 2;
    }
    return gain > 0 ? gain / (1 + kNoise * kNoise * variance / (gain * gain)) : 0;
  }

  std::vector<trees::Forest> Functions() && {
    std::vector<trees::Forest> functions(of_.size());
    for (size_t action = 0; action < of_.size(); ++action) {
      for (Advantage& half : of_[action]) {
        for (Tree& tree : half.function().trees) functions[action].Add(std::move(tree), 0.5);
      }
    }
    return functions;
  }

 private:
  int32_t Greatest(const auto& worth) const {
    return std::ranges::max(std::views::iota(0, log_.actions), {}, worth);
  }

  const Log& log_;
  Job& job_;
  std::vector<std::array<Advantage, 2>> of_;
};

}  // namespace

Improvement Improvement::Of(const Log& log, const Rows& rows, Job& job) {
  Advantages advantages(log, rows, job);
  const Rows tried = advantages.Tried();
  Array<float> reward = log.reward;
  ValueFit fit(log, tried, {}, {}, job);
  fit.Solve(reward);
  for (int round = -kFirstRounds; round < kRounds; ++round) {
    for (size_t k = 0; round >= 0 && k < tried.size(); ++k) {
      const Row& row = log.rows[tried[k]];
      reward[tried[k]] = log.reward[tried[k]] + advantages.SureGain(row.action, row.from);
    }
    fit.BoostValues(kValueTrees);
    fit.Solve(reward);
    if (round >= -1) advantages.Boost(fit.values());
  }
  Improvement found{.actions = Array<int32_t>(log.points.size())};
  for (size_t point = 0; point < found.actions.size(); ++point)
    found.actions[point] = advantages.Best(point);
  for (const int32_t i : tried) {
    const Row& row = log.rows[i];
    reward[i] = log.reward[i] + advantages.Mean(found.actions[row.from], row.from) -
                advantages.Mean(row.action, row.from);
  }
  fit.Solve(reward);  // The policy is now fixed, and its values count all that it gains.
  found.values = fit.ValueFunction();
  found.advantages = std::move(advantages).Functions();
  return found;
}

}  // namespace markval::learn::adaptive
