// The promise that matters most: the true error is within the reported bound.

#include <hwy/targets.h>

#include <array>
#include <bitset>
#include <cmath>

#include "tests/unit/oracle.h"

namespace markval {
namespace {

// Powers of a matrix leave this much where a total is exactly 0.
constexpr double kOracleError = 1e-17;

class BoundProperty : public testing::Test {
 protected:
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  Instance Small(int32_t most_states, std::initializer_list<std::pair<double, double>> rewards) {
    const auto [lowest, highest] = OneOf(rewards);
    return RandomInstance(
        {.shape = OneOf({Shape::kAnywhere, Shape::kAnywhere, Shape::kRing, Shape::kForward}),
         .states = 1 + static_cast<int32_t>(random_() % most_states),
         .ending = OneOf({0.0, 0.0, 0.3, 1.0}),
         .terminal = OneOf({0.0, 0.0, 0.2}),
         .lowest_reward = lowest,
         .highest_reward = highest,
         .zero_rewards = OneOf({0.0, 0.6})},
        random_);
  }

  // Large enough for the iterative methods, in each of the shapes that call for one of them.
  Recipe Large(int trial) {
    const auto shape = static_cast<Shape>(trial % static_cast<int>(Shape::kCount));
    const int32_t states = shape == Shape::kAnywhere  ? 200
                           : shape == Shape::kIslands ? 400
                                                      : 500 + static_cast<int32_t>(random_() % 200);
    return {shape, states, OneOf({2, 3, 20}), 0, 0, -1, -0.1};
  }

  // Checks a solve and an evaluation, where every policy has finite values.
  void Check(const Instance& instance, SolveOptions options) {
    const double gamma = *options.gamma;
    options.q = true;
    const Model model =
        Build(instance.states, instance.pairs, std::vector(instance.states, 1.0 / instance.states))
            .value();
    const std::vector<double> weights = RandomWeights(instance, random_);
    const Solution best = Solved(model, options).value();
    const bool proper = gamma < 1 || std::isfinite(best.error_bound);
    const Exact optimal =
        OptimalValues(instance, proper ? instance.Taking(best.policy) : weights, gamma);
    const Solution given = Evaluated(model, instance.AsPolicy(weights), options).value();
    for (const auto& [found, exact] :
         {std::pair(best, optimal), {given, PolicyValues(instance, weights, gamma)}}) {
      const Exact q = PairValues(instance, gamma, exact);
      ASSERT_LE(Distance(found.values, exact), found.error_bound);
      ASSERT_LE(Distance(found.q, q), found.error_bound + 0x1p-52 * q.lpNorm<Eigen::Infinity>());
      ASSERT_LE(std::abs(*found.start_value - exact.mean()), found.error_bound);
      CheckStop(found, options);
    }
    if (best.stop_reason == StopReason::kConverged) {
      ASSERT_LE((optimal - PolicyValues(instance, instance.Taking(best.policy), gamma)).maxCoeff(),
                3 * best.tolerance);
    }
  }

  void CheckStop(const Solution& found, const SolveOptions& options) {
    ASSERT_EQ(found.stop_reason == StopReason::kConverged, found.error_bound <= found.tolerance);
    if (!options.tolerance && !options.time_limit) {
      ASSERT_EQ(found.stop_reason, StopReason::kConverged);
    }
    ASSERT_NE(found.stop_reason, StopReason::kStalled);
    for (const engine::Phase& phase : found.phases) methods_.set(static_cast<size_t>(phase.method));
  }

  std::vector<std::string> Unused() const {
    std::vector<std::string> names;
    for (size_t m = 0; m < methods_.size(); ++m) {
      if (!methods_[m]) names.emplace_back(NameOf(static_cast<Method>(m)));
    }
    return names;
  }

  SolveOptions AnyEffort(double gamma) {
    return {.gamma = gamma,
            .tolerance = OneOf<std::optional<double>>({{}, {}, 0.1, 1e-10, 1e-30}),
            .time_limit = OneOf<std::optional<double>>({{}, {}, {}, {}, 0})};
  }

  std::mt19937_64 random_{1};
  std::bitset<engine::kMethods> methods_;
};

TEST_F(BoundProperty, Discounted) {
  for (int trial = 0; trial < Trials(4000) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    Check(Small(12, {{-1, 1}, {0, 1e-6}, {-1e9, 1e9}, {1e4, 1e4 + 1}}),
          AnyEffort(OneOf({0.0, 0.5, 0.9, 0.99, 0.9999, 1 - 1e-7})));
  }
}

TEST_F(BoundProperty, DiscountedByEveryMethodAndKernel) {
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  // Which methods win depends on the processor's rounding, so it draws on until all have been used.
  const std::vector<std::string> others = {"graph", "uniformisation", "taylor"};
  const auto wanted = [&](int trial) {
    return trial < Trials(Unused() == others ? 120 : 1200) && !HasFailure();
  };
  for (int trial = 0; wanted(trial); ++trial) {
    SCOPED_TRACE(trial);
    hwy::SetSupportedTargetsForTest(targets[random_() % targets.size()]);
    Recipe recipe = Large(trial);
    recipe.ending = OneOf({0.0, 0.0, 0.003});
    recipe.terminal = OneOf({0.0, 0.0, 0.003});
    // Apart, since the order in which arguments are evaluated differs between processors.
    const SolveOptions effort = AnyEffort(OneOf({0.9, 0.999, 0.999999}));
    Check(RandomInstance(recipe, random_), effort);
  }
  hwy::SetSupportedTargetsForTest(0);
  EXPECT_EQ(Unused(), others);
}

TEST_F(BoundProperty, DiscountedInParallelBlocksAndReordered) {
  Instance instance = RandomInstance({.shape = Shape::kLine, .states = 40'000}, random_);
  Check(instance, {.gamma = 0.9999});
  instance = RandomInstance({.shape = Shape::kGrid, .states = 16'900}, random_);
  Check(instance, {.gamma = 0.9999});
  const auto scatter = [&](int32_t& state) { state = state * 7919 % instance.states; };
  for (Pair& pair : instance.pairs) {
    scatter(pair.state);
    for (auto& [next, chance] : pair.successors) scatter(next);
  }
  std::ranges::stable_sort(instance.pairs, {}, &Pair::state);
  Check(instance, {.gamma = 0.9999});
  EXPECT_THAT(Unused(), testing::Not(testing::Contains("modified-ilu")));
}

TEST_F(BoundProperty, TotalOnLargeModels) {
  for (int trial = 0; trial < Trials(48) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    Instance instance = RandomInstance(Large(trial), random_);
    for (Pair& pair : instance.pairs) {  // Every policy ends, in about a million steps.
      pair.termination = 1e-6;
      for (auto& [next, chance] : pair.successors) chance *= 1 - pair.termination;
    }
    Check(instance, AnyEffort(1));
  }
  EXPECT_THAT(Unused(), testing::Not(testing::Contains("plain-sweeps")));
}

TEST_F(BoundProperty, TotalBySweepsAloneOnLargeModels) {
  int alone = 0;
  for (int trial = 0; trial < Trials(48) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    Instance instance = RandomInstance(Large(trial), random_);
    const double scale = OneOf({1.0, -1.0, 1e-9, -1e4});
    const int pairs_to_a_reward = OneOf({1, 20});
    for (Pair& pair : instance.pairs) {
      pair.reward *= random_() % pairs_to_a_reward == 0 ? scale : 0;
      pair.termination = OneOf({0.1, 0.4});
      for (auto& [next, chance] : pair.successors) chance *= 1 - pair.termination;
    }
    methods_.reset();
    Check(instance, AnyEffort(1));
    alone += methods_[static_cast<size_t>(engine::Method::kBackup)] ? 0 : 1;
  }
  EXPECT_GT(alone, 10);
}

TEST_F(BoundProperty, TotalWithCyclesAndInfinities) {
  std::array<int, 4> seen{};  // Finite, minus infinity, plus infinity, refused.
  for (int trial = 0; trial < Trials(2500) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Instance instance = Small(5, {{-1, -0.1}, {0.1, 1}, {-1, 1}, {-3, 1}});
    const Model model = Build(instance.states, instance.pairs).value();
    const std::vector<double> weights = RandomWeights(instance, random_);
    const Exact mixed = LongRunOf(instance, weights).total;
    const auto given = Evaluated(model, instance.AsPolicy(weights), {.gamma = 1});
    ASSERT_EQ(given.ok(), !mixed.hasNaN()) << given.status();
    if (given.ok()) {
      ASSERT_LE(Distance(given->values, mixed), given->error_bound + kOracleError);
    }

    Exact optimal = Exact::Constant(instance.states, -HUGE_VALL);
    bool undefined = false;
    for (const std::vector<double>& policy : AllPolicies(instance)) {
      const Exact total = LongRunOf(instance, policy).total;
      undefined |= total.hasNaN();
      optimal =
          optimal.binaryExpr(total, [](long double a, long double b) { return std::fmax(a, b); });
    }
    const auto best = Solved(model, {.gamma = 1});
    ++seen[!best.ok() ? 3 : optimal.maxCoeff() == HUGE_VALL ? 2 : !optimal.allFinite() ? 1 : 0];
    if (!best.ok()) {
      ASSERT_TRUE(undefined) << best.status();
      continue;
    }
    CheckStop(*best, {});
    ASSERT_LE(Distance(best->values, optimal), best->error_bound + kOracleError);
    ASSERT_LE(Distance(best->values, LongRunOf(instance, instance.Taking(best->policy)).total),
              best->error_bound + kOracleError);
  }
  EXPECT_THAT(seen, testing::Each(testing::Gt(0)));
  EXPECT_THAT(Unused(), testing::Not(testing::Contains("graph")));
}

// What a policy earns on its way to state 0, and the chance that it gets there.
std::pair<Exact, Exact> UntilStateZero(Instance instance, const std::vector<double>& weights) {
  Instance paying = instance;
  for (size_t k = 0; k < weights.size(); ++k) {
    paying.pairs[k].reward = instance.pairs[k].state == 0 ? 1 : 0;
    if (instance.pairs[k].state != 0) continue;
    instance.pairs[k] = {0, instance.pairs[k].action, 0, {}, 1};
    paying.pairs[k] = {0, instance.pairs[k].action, 1, {}, 1};
  }
  const Exact chance = LongRunOf(paying, weights).total;
  return {(chance.array() > 1 - 1e-14L).select(LongRunOf(instance, weights).total, HUGE_VALL),
          chance};
}

TEST_F(BoundProperty, Targets) {
  for (int trial = 0; trial < Trials(1200) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Instance instance = Small(5, {{0.1, 1}});
    const Model model = Build(instance.states, instance.pairs).value();
    const std::vector<double> weights = RandomWeights(instance, random_);
    for (const bool reach : {false, true}) {
      const auto exact = [&](const std::vector<double>& policy) {
        const auto [reward, chance] = UntilStateZero(instance, policy);
        return reach ? chance : reward;
      };
      Exact least = exact(weights);
      Exact most = least;
      const Solution given =
          Evaluated(model, instance.AsPolicy(weights), {.targets = {"0"}, .reach = reach}).value();
      ASSERT_LE(Distance(given.values, least), given.error_bound + kOracleError);
      for (const std::vector<double>& policy : AllPolicies(instance)) {
        least = least.cwiseMin(exact(policy));
        most = most.cwiseMax(exact(policy));
      }
      for (const bool minimize : {false, true}) {
        const Solution best =
            Solved(model, {.minimize = minimize, .targets = {"0"}, .reach = reach}).value();
        CheckStop(best, {});
        ASSERT_LE(Distance(best.values, minimize ? least : most), best.error_bound + kOracleError);
        ASSERT_LE(Distance(best.values, exact(instance.Taking(best.policy))),
                  best.error_bound + kOracleError);
      }
    }
  }
}

// A walk on a strip, against a drift. Its far end is reached with a chance of 1e-10 to 1e-100.
TEST_F(BoundProperty, SmallProbabilitiesOnLargeModels) {
  for (int trial = 0; trial < Trials(12) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const int32_t length = OneOf({30, 100});
    const int32_t width = OneOf({1, 5, 60});
    const std::vector<double> ups = trial % 3 == 0 ? std::vector{0.1} : std::vector{0.05, 0.15};
    std::vector<Pair> pairs;
    SolveOptions options{.minimize = trial % 2 == 0, .reach = true};
    for (int32_t s = width; s < length * width; ++s) {
      const int32_t aside = s / width * width + static_cast<int32_t>(random_() % width);
      for (int32_t a = 0; a < std::ssize(ups); ++a)
        pairs.push_back({s, a, 0, {{s + width, ups[a]}, {s - width, 0.5 - ups[a]}, {aside, 0.5}}});
    }
    for (int32_t s = 0; s < width; ++s)
      options.targets.push_back(std::to_string(length * width + s));
    std::vector<double> start((length + 1) * width, 0);
    start[width] = 1;
    const Solution found =
        Solved(Build((length + 1) * width, pairs, start).value(), options).value();
    const long double up = options.minimize ? ups.front() : ups.back();
    const long double odds = (0.5 - static_cast<double>(up)) / up;
    const long double exact = (odds - 1) / (std::pow(odds, length) - 1);
    CheckStop(found, options);
    ASSERT_LE(std::abs(*found.start_value - exact), *found.start_error_bound);
    ASSERT_LE(*found.start_error_bound, 1e-6 * exact);
  }
}

// Policies that tie for best can linger for ages on a slippery lake.
TEST_F(BoundProperty, SlipperyLakesAreLargeModels) {
  constexpr int32_t kSide = 24;
  constexpr int32_t kGoal = kSide * kSide - 1;
  for (int trial = 0; trial < Trials(8) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    Instance lake{kGoal + 1};
    for (int32_t s = 0; s < kGoal; ++s) {
      if (s > 0 && random_() % 10 == 0) continue;
      const int32_t x = s % kSide;
      const std::array<int32_t, 4> to = {x > 0 ? s - 1 : s, s + kSide <= kGoal ? s + kSide : s,
                                         x + 1 < kSide ? s + 1 : s, s >= kSide ? s - kSide : s};
      for (int32_t a = 0; a < 4; ++a) {
        Pair& pair = lake.pairs.emplace_back(Pair{s, a, 0});
        for (const int32_t slip : {3, 0, 1}) {
          pair.successors.emplace_back(to[(a + slip) % 4], 1.0 / 3);
          pair.reward += to[(a + slip) % 4] == kGoal ? 1.0 / 3 : 0;
        }
      }
    }
    const Solution found = Solved(Build(lake.states, lake.pairs).value(), {.gamma = 1}).value();
    ASSERT_LE(found.error_bound, 1e-6);
    // A discounted optimum can be no better, and the policy must earn what is claimed.
    const std::vector<double> policy = lake.Taking(found.policy);
    const Exact values = Eigen::VectorXd::Map(found.values.data(), lake.states).cast<long double>();
    ASSERT_LE((OptimalValues(lake, policy, 1 - 1e-11L) - values).maxCoeff(),
              found.error_bound + 1e-12);
    ASSERT_LE(Distance(found.values, PolicyValues(lake, policy, 1 - 1e-17L)),
              found.error_bound + 1e-8);
  }
}

TEST_F(BoundProperty, FiniteHorizon) {
  for (int trial = 0; trial < Trials(1000) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Instance instance = Small(12, {{-1, 1}, {-1e9, 1e9}});
    const Model model = Build(instance.states, instance.pairs).value();
    const int32_t n = instance.states;
    std::vector<double> last(n, 0);
    for (const Pair& pair : instance.pairs) last[pair.state] = pair.reward;
    const double gamma = OneOf({0.3, 0.99, 1.0});
    const int32_t horizon = OneOf({1, 7, 150});
    const SolveOptions options{
        .gamma = gamma, .horizon = horizon, .q = true, .stages = true, .terminal_values = last};
    const std::vector<double> weights = RandomWeights(instance, random_);
    const Solution best = Solved(model, options).value();
    const Solution given = Evaluated(model, instance.AsPolicy(weights), options).value();
    Exact optimal = Eigen::VectorXd::Map(last.data(), n).cast<long double>();
    Exact earned = optimal;
    Exact mixed = optimal;
    for (int32_t stage = horizon; stage-- > 0;) {
      const auto row = [&](const auto& all) { return std::span(all).subspan(stage * n, n); };
      if (stage == 0) {
        ASSERT_LE(Distance(best.q, PairValues(instance, gamma, optimal)), 2 * best.error_bound);
      }
      optimal = Backup(instance, gamma, optimal);
      earned = Backup(instance, gamma, earned, instance.Taking(row(best.policy)));
      mixed = Backup(instance, gamma, mixed, weights);
      ASSERT_LE(Distance(row(best.values), optimal), best.error_bound);
      ASSERT_LE(Distance(row(best.values), earned), 3 * best.error_bound);
      ASSERT_LE(Distance(row(given.values), mixed), given.error_bound);
    }
    CheckStop(best, options);
  }
}

TEST_F(BoundProperty, Average) {
  int several = 0;  // Answers whose gain depends on the state.
  for (int trial = 0; trial < Trials(2000) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Instance instance = Small(5, {{-1, 1}, {0, 1e6}});
    const Model model = Build(instance.states, instance.pairs).value();
    const std::vector<double> weights = RandomWeights(instance, random_);
    Exact optimal = Exact::Constant(instance.states, -HUGE_VALL);
    for (const auto& policy : AllPolicies(instance))
      optimal = optimal.cwiseMax(LongRunOf(instance, policy).gain);
    const SolveOptions options{.average = true, .occupancy = true};
    for (const bool control : {true, false}) {
      const auto found =
          control ? Solved(model, options) : Evaluated(model, instance.AsPolicy(weights), options);
      const Exact gain = control ? optimal : LongRunOf(instance, weights).gain;
      CheckStop(found.value(), options);
      const LongRun run = LongRunOf(instance, control ? instance.Taking(found->policy) : weights);
      ASSERT_LE(Distance(found->gains, gain), found->error_bound);
      ASSERT_LE(Distance(found->gains, run.gain), found->tolerance);
      several += found->gain ? 0 : 1;
      for (const Pair& pair : instance.pairs) {
        ASSERT_NEAR(found->occupancy[pair.state], run.shares.col(pair.state).mean(), 1e-9);
      }
    }
  }
  EXPECT_GT(several, 0);
}

TEST_F(BoundProperty, AverageOnLargeModels) {
  for (int trial = 0; trial < Trials(48) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    Instance instance = RandomInstance(Large(trial), random_);
    for (Pair& pair : instance.pairs) {  // A rare return to state 0 leaves every policy one class.
      for (auto& [next, chance] : pair.successors) chance *= 1 - 1e-6;
      pair.successors.emplace_back(0, 1e-6);
    }
    const Solution found =
        Solved(Build(instance.states, instance.pairs).value(), {.average = true}).value();
    CheckStop(found, {});
    // The gain is the rate of those returns times the total between them.
    for (Pair& pair : instance.pairs) {
      pair.successors.pop_back();
      pair.termination = 1e-6;
    }
    ASSERT_NEAR(*found.gain, 1e-6 * OptimalValues(instance, instance.Taking(found.policy), 1)[0],
                found.error_bound);
  }
}

TEST_F(BoundProperty, Occupancy) {
  for (int trial = 0; trial < Trials(48) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Instance instance =
        trial % 3 == 0 ? Small(12, {{-1, 1}}) : RandomInstance(Large(trial), random_);
    const std::vector<double> weights = RandomWeights(instance, random_);
    const Solution found =
        Evaluated(Build(instance.states, instance.pairs).value(), instance.AsPolicy(weights),
                  {.gamma = 0.999, .occupancy = true})
            .value();
    // Visits times rewards make the mean value.
    const Exact reward = Backup(instance, 0, Exact::Zero(instance.states), weights);
    const Exact visits =
        Eigen::VectorXd::Map(found.occupancy.data(), instance.states).cast<long double>();
    ASSERT_NEAR(visits.dot(reward), PolicyValues(instance, weights, 0.999).mean(),
                *found.occupancy_error);
    ASSERT_LT(*found.occupancy_error, 1e-6);
  }
}

}  // namespace
}  // namespace markval
