#ifndef MARKVAL_TESTS_UNIT_ORACLE_H_
#define MARKVAL_TESTS_UNIT_ORACLE_H_

#include <Eigen/Core>
#include <random>
#include <vector>

#include "tests/unit/support.h"

// Random models, and their answers by textbook methods in extended precision. Nothing here uses the
// product's solver or its form of a model.
namespace markval {

using Exact = Eigen::Matrix<long double, Eigen::Dynamic, 1>;

struct Instance {
  int32_t states;
  std::vector<Pair> pairs;  // Sorted by state; a state's actions count from 0.

  // The chance of each pair under the policy that takes these actions.
  std::vector<double> Taking(View<int32_t> actions) const;
  Policy AsPolicy(const std::vector<double>& weights) const;
};

enum class Shape { kAnywhere, kLine, kRing, kGrid, kFunnel, kIslands, kForward, kReset, kCount };

struct Recipe {
  Shape shape = Shape::kAnywhere;
  int32_t states = 5;
  int most_actions = 3;
  double ending = 0;    // The share of pairs that may terminate.
  double terminal = 0;  // The share of states with no actions.
  double lowest_reward = -1;
  double highest_reward = 1;
  double zero_rewards = 0;  // Their share.
};

Instance RandomInstance(const Recipe& recipe, std::mt19937_64& random);
std::vector<double> RandomWeights(const Instance& instance, std::mt19937_64& random);

// The value of each pair, given those of the states.
Exact PairValues(const Instance& instance, long double gamma, const Exact& values);
// Each state's best pair value or, with `weights`, its mean one.
Exact Backup(const Instance& instance, long double gamma, const Exact& values,
             const std::vector<double>& weights = {});

// By sparse LU. At gamma = 1 the policy must end its episodes.
Exact PolicyValues(const Instance& instance, const std::vector<double>& weights, long double gamma);
// By policy iteration from `weights`, which at gamma = 1 must end its episodes.
Exact OptimalValues(const Instance& instance, std::vector<double> weights, long double gamma);

// A small model's long run under a policy, from powers of its matrix.
struct LongRun {
  Eigen::Matrix<long double, Eigen::Dynamic, Eigen::Dynamic> shares;  // From each state.
  Exact gain;
  Exact total;  // Infinite or NaN where the states that it ends up in pay anything.
};
LongRun LongRunOf(const Instance& instance, const std::vector<double>& weights);

// Every deterministic policy.
std::vector<std::vector<double>> AllPolicies(const Instance& instance);

// The largest difference, where equal infinities do not differ.
double Distance(View<double> found, const Exact& exact);

}  // namespace markval

#endif  // MARKVAL_TESTS_UNIT_ORACLE_H_
