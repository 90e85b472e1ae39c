#include "tests/unit/oracle.h"

#include <Eigen/LU>
#include <Eigen/SparseLU>
#include <algorithm>
#include <cmath>

namespace markval {
namespace {

using Matrix = Eigen::Matrix<long double, Eigen::Dynamic, Eigen::Dynamic>;

long double Total(const Pair& pair) {
  long double total = pair.termination;
  for (const auto& [state, chance] : pair.successors) total += chance;
  return total;
}

Eigen::SparseMatrix<long double> Chain(const Instance& instance,
                                       const std::vector<double>& weights) {
  Exact sums = Exact::Zero(instance.states);
  for (size_t k = 0; k < weights.size(); ++k) sums[instance.pairs[k].state] += weights[k];
  std::vector<Eigen::Triplet<long double>> entries;
  for (size_t k = 0; k < weights.size(); ++k) {
    const Pair& pair = instance.pairs[k];
    for (const auto& [next, chance] : pair.successors) {
      if (weights[k] == 0) continue;
      entries.emplace_back(pair.state, next, chance / Total(pair) * weights[k] / sums[pair.state]);
    }
  }
  Eigen::SparseMatrix<long double> chain(instance.states, instance.states);
  chain.setFromTriplets(entries.begin(), entries.end());
  return chain;
}

int32_t Successor(const Recipe& recipe, int32_t state, int action, int outcome,
                  std::mt19937_64& random) {
  const int32_t n = recipe.states;
  const auto below = [&](int32_t end) { return static_cast<int32_t>(random() % end); };
  const auto side = static_cast<int32_t>(std::sqrt(n));
  const std::array<int32_t, 4> moves = {1, side, -1, -side};
  switch (recipe.shape) {
    case Shape::kLine:
      return std::clamp(state + (outcome % 2 == 0 ? 1 : -1), 0, n - 1);
    case Shape::kRing:
      return (state + 1 + below(2)) % n;
    case Shape::kGrid:
      return std::clamp(state + moves[below(4)], 0, n - 1);
    case Shape::kFunnel:
      return state == 0 ? 0 : std::clamp(state + moves[(action + 2 + outcome) % 4], 0, n - 1);
    case Shape::kIslands:
      return outcome == 3 ? below(n) : std::min(state / 200 * 200 + below(200), n - 1);
    case Shape::kForward:
      return std::min(state + below(4), n - 1);
    case Shape::kReset:
      return action > 0 ? below(std::min(n, 3)) : std::min(state + below(2), n - 1);
    default:
      return below(n);
  }
}

}  // namespace

std::vector<double> Instance::Taking(View<int32_t> actions) const {
  std::vector<double> weights;
  weights.reserve(pairs.size());
  for (const Pair& pair : pairs) weights.push_back(actions[pair.state] == pair.action ? 1 : 0);
  return weights;
}

Policy Instance::AsPolicy(const std::vector<double>& weights) const {
  Array<Policy::Entry> entries;
  for (size_t k = 0; k < pairs.size(); ++k)
    entries.push_back({pairs[k].state, pairs[k].action, weights[k]});
  return MakePolicy(entries, nullptr).value();
}

Instance RandomInstance(const Recipe& recipe, std::mt19937_64& random) {
  std::uniform_real_distribution<double> unit;
  Instance instance{recipe.states};
  const bool funnel = recipe.shape == Shape::kFunnel;
  const bool wide = funnel || recipe.shape == Shape::kIslands || recipe.shape == Shape::kLine;
  for (int32_t state = 0; state < recipe.states; ++state) {
    if (state > 0 && unit(random) < recipe.terminal) continue;
    const int actions = funnel ? 4 : 1 + static_cast<int>(random() % recipe.most_actions);
    for (int action = 0; action < actions; ++action) {
      Pair pair{state, action,
                std::lerp(recipe.lowest_reward, recipe.highest_reward, unit(random))};
      if (unit(random) < recipe.zero_rewards || (funnel && state == 0)) pair.reward = 0;
      if (unit(random) < recipe.ending) pair.termination = 0.05 + unit(random);
      for (int outcome = recipe.shape == Shape::kIslands ? 6
                         : wide                          ? 3
                                                         : static_cast<int>(random() % 4);
           outcome >= 0; --outcome) {
        double weight = 0.05 + unit(random);
        if (funnel && outcome == 0) weight *= 30;
        if (recipe.shape == Shape::kIslands && outcome == 3) weight *= 1e-3;
        pair.successors.emplace_back(Successor(recipe, state, action, outcome, random), weight);
      }
      const auto total = static_cast<double>(Total(pair));
      pair.termination /= total;
      for (auto& [next, chance] : pair.successors) chance /= total;
      instance.pairs.push_back(pair);
    }
  }
  return instance;
}

std::vector<double> RandomWeights(const Instance& instance, std::mt19937_64& random) {
  const uint64_t kind = random() % 3;  // Uniform, always the first action, or anything.
  std::vector<double> weights;
  std::vector<double> sums(instance.states, 0);
  for (const Pair& pair : instance.pairs) {
    weights.push_back(kind == 0 || pair.action == 0 ? 1
                      : kind == 1                   ? 0
                                                    : static_cast<double>(random() % 4));
    sums[pair.state] += weights.back();
  }
  for (size_t k = 0; k < weights.size(); ++k) weights[k] /= sums[instance.pairs[k].state];
  return weights;
}

Exact PairValues(const Instance& instance, long double gamma, const Exact& values) {
  Exact q(instance.pairs.size());
  for (Eigen::Index k = 0; k < q.size(); ++k) {
    const Pair& pair = instance.pairs[k];
    long double future = 0;
    for (const auto& [next, chance] : pair.successors) future += chance * values[next];
    q[k] = pair.reward + gamma * future / Total(pair);
  }
  return q;
}

Exact Backup(const Instance& instance, long double gamma, const Exact& values,
             const std::vector<double>& weights) {
  const Exact q = PairValues(instance, gamma, values);
  Exact result = Exact::Zero(instance.states);
  Exact sums = result;
  for (Eigen::Index k = 0; k < q.size(); ++k) {
    const Pair& pair = instance.pairs[k];
    if (weights.empty()) {
      result[pair.state] = pair.action == 0 ? q[k] : std::max(result[pair.state], q[k]);
    } else {
      result[pair.state] += weights[k] * q[k];
      sums[pair.state] += weights[k];
    }
  }
  return (sums.array() > 0).select(result.cwiseQuotient(sums), result);
}

Exact PolicyValues(const Instance& instance, const std::vector<double>& weights,
                   long double gamma) {
  const Eigen::SparseMatrix<long double> chain = Chain(instance, weights);
  Eigen::SparseMatrix<long double> matrix(instance.states, instance.states);
  matrix.setIdentity();
  matrix -= gamma * chain;
  const Eigen::SparseLU<Eigen::SparseMatrix<long double>> factors(matrix);
  const Exact reward = Backup(instance, 0, Exact::Zero(instance.states), weights);
  Exact values = factors.solve(reward);

  // One step of refinement, with a residual that is made of differences and so keeps its digits.
  Instance endings = instance;
  for (Pair& pair : endings.pairs) pair.reward = pair.termination;
  const Exact ending = Backup(endings, 0, Exact::Zero(instance.states), weights);
  Exact stopping = 1 - gamma + gamma * ending.array();
  Exact residual = reward;
  const Exact moving = chain * Exact::Ones(instance.states);
  for (int32_t next = 0; next < instance.states; ++next) {
    if (moving[next] == 0) stopping[next] = 1;
    residual[next] -= stopping[next] * values[next];
    for (Eigen::SparseMatrix<long double>::InnerIterator entry(chain, next); entry; ++entry)
      residual[entry.row()] += gamma * entry.value() * (values[next] - values[entry.row()]);
  }
  return values + factors.solve(residual);
}

Exact OptimalValues(const Instance& instance, std::vector<double> weights, long double gamma) {
  for (;;) {
    Exact values = PolicyValues(instance, weights, gamma);
    const Exact q = PairValues(instance, gamma, values);
    Exact best = values.array() + 1e-17L * values.lpNorm<Eigen::Infinity>();
    std::vector<int32_t> better(instance.states, -1);
    for (Eigen::Index k = 0; k < q.size(); ++k) {
      const Pair& pair = instance.pairs[k];
      if (q[k] <= best[pair.state] || weights[k] == 1) continue;
      best[pair.state] = q[k];
      better[pair.state] = pair.action;
    }
    if (std::ranges::max(better) < 0) return values;
    for (size_t k = 0; k < weights.size(); ++k) {
      const Pair& pair = instance.pairs[k];
      if (better[pair.state] >= 0) weights[k] = better[pair.state] == pair.action ? 1 : 0;
    }
  }
}

LongRun LongRunOf(const Instance& instance, const std::vector<double>& weights) {
  const int32_t n = instance.states;
  const Matrix chain = Chain(instance, weights);
  const Exact reward = Backup(instance, 0, Exact::Zero(n), weights);
  // Half the steps stay put, which removes periods. One more state stands for having ended.
  Matrix limit = Matrix::Identity(n + 1, n + 1);
  limit.topLeftCorner(n, n) = (limit.topLeftCorner(n, n) + chain) / 2;
  for (int32_t i = 0; i < n; ++i) {
    const long double missing = 1 - limit.row(i).sum();
    if (missing > 1e-15L) limit(i, n) = missing;
  }
  for (int i = 0; i < 60; ++i) {
    limit = limit * limit;
    limit.array().colwise() /= limit.rowwise().sum().array().eval();
  }
  LongRun run{(limit.array() > 1e-100L).select(limit, 0).topLeftCorner(n, n)};
  run.gain = run.shares * reward;
  run.total = (Matrix::Identity(n, n) - chain + run.shares).partialPivLu().solve(reward);
  for (int32_t i = 0; i < n; ++i) {
    for (int32_t j = 0; j < n; ++j) {
      if (run.shares(i, j) == 0 || reward[j] == 0) continue;
      run.total[i] += std::abs(run.gain[j]) > 1e-14L ? run.gain[j] * HUGE_VALL : NAN;
    }
  }
  return run;
}

std::vector<std::vector<double>> AllPolicies(const Instance& instance) {
  std::vector<int32_t> count(instance.states, 0);
  for (const Pair& pair : instance.pairs) ++count[pair.state];
  std::vector<std::vector<double>> all;
  std::vector<int32_t> actions(instance.states, 0);
  for (int32_t digit = 0; digit < instance.states;) {
    all.push_back(instance.Taking(actions));
    for (digit = 0; digit < instance.states && ++actions[digit] >= count[digit]; ++digit)
      actions[digit] = 0;
  }
  return all;
}

double Distance(View<double> found, const Exact& exact) {
  if (std::ssize(found) != exact.size()) return NAN;
  long double largest = 0;
  for (Eigen::Index i = 0; i < exact.size(); ++i) {
    const long double gap = found[i] == exact[i] ? 0 : std::abs(found[i] - exact[i]);
    if (std::isnan(gap)) return NAN;
    largest = std::max(largest, gap);
  }
  return static_cast<double>(largest);
}

}  // namespace markval
