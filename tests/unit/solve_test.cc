#include <cmath>

#include "tests/unit/oracle.h"

namespace markval {
namespace {

using testing::ElementsAre;

TEST(Solve, AProhibitiveRewardCostsNoAccuracy) {
  const Model model = Build(1, {{0, 0, -1e30, {{0, 1}}}, {0, 1, 1, {{0, 1}}}}).value();
  const Solution solution = Solved(model, {.gamma = 0.9}).value();
  EXPECT_LE(solution.error_bound, 1e-6);
  EXPECT_THAT(solution.values, Near({10}, 1e-6));
}

TEST(Solve, AProhibitiveStateSpoilsNoChoiceElsewhere) {
  const Model model =
      Build(2, {{0, 0, 0, {{0, 1}}}, {0, 1, 0.1, {{0, 1}}}, {1, 0, -1e12, {{1, 1}}}}).value();
  const Solution solution = Solved(model, {.gamma = 0.99}).value();
  EXPECT_EQ(solution.stop_reason, StopReason::kConverged);
  EXPECT_EQ(solution.policy[0], 1);
}

TEST(Solve, OccupancyIsRightOnASlowChain) {
  const Model two =
      Build(2, {{0, 0, 0, {{0, 1 - 1e-10}, {1, 1e-10}}}, {1, 0, 0, {{0, 3e-10}, {1, 1 - 3e-10}}}})
          .value();
  EXPECT_THAT(Solved(two, {.average = true, .occupancy = true})->occupancy,
              Near({0.75, 0.25}, 1e-4));
  const Model one = Build(1, {{0, 0, 0, {{0, 1 - 1e-10}}, 1e-10}}).value();
  EXPECT_THAT(Solved(one, {.gamma = 1, .occupancy = true})->occupancy, Near({1e10}, 1e6));
}

TEST(Solve, TheDefaultToleranceGivesWayToRoundingButAGivenOneDoesNot) {
  const Model model = Build(2, {{0, 0, 1e12, {{1, 1}}}, {1, 0, 3e12, {{0, 1}}}}).value();
  EXPECT_EQ(Solved(model, {.gamma = 0.99})->stop_reason, StopReason::kConverged);
  EXPECT_GT(Solved(model, {.gamma = 0.99})->tolerance, 1);
  EXPECT_EQ(Solved(model, {.gamma = 0.99, .tolerance = 1e-6})->stop_reason, StopReason::kRounding);
  EXPECT_NE(Solved(model, {.gamma = std::nextafter(1.0, 0.0)})->stop_reason,
            StopReason::kConverged);
}

TEST(Solve, AStrongDiscountDoesNotWidenTies) {
  const Model model =
      Build(2, {{0, 0, 0.99998, {{0, 1}}}, {0, 1, 1, {{0, 1}}}, {1, 0, 0, {{1, 1}}}}).value();
  EXPECT_THAT(Solved(model, {.gamma = 0.01})->policy, ElementsAre(1, 0));
}

TEST(Solve, TheAnswerDoesNotDependOnTheWorkers) {
  std::mt19937_64 random(4);
  const Instance instance = RandomInstance({.shape = Shape::kGrid, .states = 20'000}, random);
  const Model model = Build(instance.states, instance.pairs).value();
  Pool one(1);
  Job alone(one);
  EXPECT_EQ(criteria::Solve(model, {criteria::Discounted{0.999}}, alone)->values,
            Solved(model, {.gamma = 0.999})->values);
}

TEST(Solve, ReportsProgressAndStopsWhenCancelled) {
  const Model model = Build(1, {{0, 0, 1, {{0, 1}}}}).value();
  int64_t iterations = 0;
  Job job(TestPool(), [&] { return iterations > 0; });
  engine::Monitor monitor(
      {.progress = [&](const engine::Progress& now) { iterations = now.iterations; }}, job);
  EXPECT_THROW(criteria::Solve(model, criteria::Query{criteria::Horizon{2'000'000'000}}, monitor)
                   .IgnoreError(),
               Cancelled);
}

TEST(Total, RandomWalkOfNineteenStates) {
  std::vector<Pair> pairs;
  std::vector<double> values = {0};
  for (int32_t i = 1; i <= 19; ++i) {
    pairs.push_back({i, 0, i == 1 ? -0.5 : i == 19 ? 0.5 : 0, {{i - 1, 0.5}, {i + 1, 0.5}}});
    values.push_back(i / 10.0 - 1);
  }
  values.push_back(0);
  std::vector<double> start(21, 0);
  start[10] = 1;
  const Solution solution =
      Solved(Build(21, pairs, start).value(), {.gamma = 1, .occupancy = true}).value();
  EXPECT_THAT(solution.values, Near(values, 1e-9));
  EXPECT_NEAR(solution.occupancy[10], 10, 1e-9);
  EXPECT_NEAR(solution.occupancy[0], 0.5, 1e-9);
}

TEST(Total, UnboundedStatesAreInfiniteAndTheRestAreSolved) {
  const Model model = Build(4, {{0, 0, 1, {{0, 1}}},
                                {1, 0, -1, {{1, 1}}},
                                {2, 0, 100, {{1, 1e-9}}, 1 - 1e-9},
                                {2, 1, -7, {{3, 1}}},
                                {3, 0, 0, {{3, 1}}}})
                          .value();
  const Solution solution = Solved(model, {.gamma = 1, .occupancy = true}).value();
  EXPECT_THAT(solution.values, Near({HUGE_VAL, -HUGE_VAL, -7, 0}, 1e-9));
  EXPECT_THAT(solution.occupancy, Near({HUGE_VAL, HUGE_VAL, 0.25, HUGE_VAL}, 1e-9));
  EXPECT_EQ(Solved(model, {.gamma = 1, .minimize = true})->values[2], -HUGE_VAL);
}

TEST(Total, AnUndefinedTotalIsRefusedByName) {
  EXPECT_THAT(
      Solved(
          Build(3, {{0, 0, 0.1, {{1, 1}}}, {1, 0, 0.2, {{2, 1}}}, {2, 0, -0.3, {{0, 1}}}}).value(),
          {.gamma = 1}),
      Fails(kNoAnswer, "' is undefined: it is on a cycle"));
  EXPECT_THAT(
      Solved(Build(3, {{0, 0, 1, {{0, 1}}}, {1, 0, -1, {{1, 1}}}, {2, 0, 0, {{0, 0.5}, {1, 0.5}}}})
                 .value(),
             {.gamma = 1}),
      Fails(kNoAnswer, "state '2' is undefined"));
}

TEST(Total, ACancellingCycleDoesNotMatterWhereTheTotalIsInfinite) {
  const Model model =
      Build(3,
            {{0, 0, 1, {{1, 1}}}, {0, 1, 0, {{2, 1}}}, {1, 0, -1, {{0, 1}}}, {2, 0, 1, {{2, 1}}}})
          .value();
  EXPECT_THAT(Solved(model, {.gamma = 1}).value().values, testing::Each(HUGE_VAL));
}

TEST(Total, ACycleThatCostsLessThanRoundingIsLeft) {
  const Model model =
      Build(2, {{0, 0, -1e-20, {{1, 1}}}, {1, 0, -1e-20, {{0, 1}}}, {1, 1, -5, {}, 1}}).value();
  const Solution solution = Solved(model, {.gamma = 1}).value();
  EXPECT_LE(std::abs(solution.values[0] + 5), solution.error_bound);
  EXPECT_EQ(solution.stop_reason, StopReason::kConverged);
  EXPECT_THAT(solution.policy, ElementsAre(0, 1));
}

TEST(Average, APeriodicChainHasGainBiasAndShares) {
  const Model model =
      Build(3, {{0, 0, 6, {{1, 1}}}, {1, 0, 0, {{2, 1}}}, {2, 0, 0, {{0, 1}}}}, {1, 0, 0}).value();
  const Solution solution = Solved(model, {.average = true, .q = true, .occupancy = true}).value();
  EXPECT_NEAR(*solution.gain, 2, 1e-9);
  EXPECT_THAT(solution.values, Near({0, -4, -2}, 1e-8));
  EXPECT_THAT(solution.q, Near({0, -4, -2}, 1e-8));
  EXPECT_THAT(solution.occupancy, Near({1.0 / 3, 1.0 / 3, 1.0 / 3}, 1e-12));
}

TEST(Average, AnExitThatIsNeverTakenIsNoClass) {
  const Model model = Build(2, {{0, 0, 1, {{0, 1 - 1e-6}, {1, 1e-6}}},
                                {0, 1, 0, {}, 1},
                                {1, 0, 2, {{1, 1 - 1e-6}, {0, 1e-6}}}})
                          .value();
  const Policy stay = MakePolicy({{0, 0, 1}}, nullptr).value();
  EXPECT_NEAR(*Evaluated(model, stay, {.average = true}).value().gain, 1.5, 1e-6);
}

TEST(Average, ClassesThatDifferHaveTheirOwnGains) {
  const std::vector<Pair> pairs = {{0, 0, 1, {{0, 1}}}, {1, 0, 3, {{2, 1}}}, {2, 0, 1, {{1, 1}}}};
  const Solution solution = Solved(Build(3, pairs).value(), {.average = true}).value();
  EXPECT_THAT(solution.gains, Near({1, 2, 2}, 1e-9));
  EXPECT_NEAR(solution.values[1] - solution.values[2], 1, 1e-8);
  EXPECT_FALSE(solution.gain);
  EXPECT_NEAR(*Solved(Build(3, pairs, {0.75, 0.25, 0}).value(), {.average = true})->gain, 1.25,
              1e-9);
}

TEST(Horizon, ThePolicyChangesWithTheStage) {
  // Cash in 1 now, or pay 1 to move to a state that pays 2 a step.
  const Model model =
      Build(2, {{0, 0, 1, {{0, 1}}}, {0, 1, -1, {{1, 1}}}, {1, 0, 2, {{1, 1}}}}).value();
  const Solution solution = Solved(model, {.horizon = 4, .stages = true}).value();
  EXPECT_THAT(solution.values, ElementsAre(5, 8, 3, 6, 2, 4, 1, 2));
  EXPECT_THAT(solution.policy, ElementsAre(1, 0, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(Solved(model, {.gamma = 0.5, .horizon = 2'000'000'000})->values, Near({2, 4}, 1e-12));
  EXPECT_THAT(Solved(model, {.horizon = 2'000'000'000, .stages = true}),
              Fails(kOverLimit, "stages"));
  EXPECT_THAT(Solved(model, {.horizon = 0}), Fails(kBadOption, "horizon is 0"));
  EXPECT_THAT(Solved(model, {.horizon = 3, .average = true}), Fails(kBadOption, "only one"));
}

}  // namespace
}  // namespace markval
