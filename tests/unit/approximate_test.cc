// Answers with features and on beliefs, against published or hand-derived values.

#include "server/formats/cassandra.h"
#include "tests/unit/oracle.h"

namespace markval {
namespace {

using approximate::Approximation;
using pomdp::PomdpSolution;

const Policy uniform{.uniform = true};
constexpr double kTigerValue = 19.371368;

Model Tiger() {
  return ReadCassandra(
             "discount: 0.95 states: 2 actions: 3 observations: 2 T: 0 identity T: 1 uniform "
             "T: 2 uniform O: 0 .85 .15 .15 .85 O: 1 uniform O: 2 uniform R: 0 : * : * : * -1 "
             "R: 1 : 0 : * : * -100 R: 1 : 1 : * : * 10 R: 2 : 0 : * : * 10 R: 2 : 1 : * : * -100")
      .value();
}

Model CycleOfFour() {
  return Build(4,
               {{0, 0, 1, {{1, 1}}}, {1, 0, 1, {{2, 1}}}, {2, 0, 0, {{3, 1}}}, {3, 0, 0, {{0, 1}}}})
      .value();
}

TEST(Projection, TwoBlocksOfACycle) {
  const auto weights = [](double lambda) {
    return Evaluated<Approximation>(CycleOfFour(), uniform,
                                    {.gamma = 0.9, .features = {"bins:2"}, .lambda = lambda})
        .value()
        .weights;
  };
  EXPECT_THAT(weights(0), Near({5.5, 4.5}, 1e-9));
  // With lambda 1 they are the means of the true values, and with traces they lie between.
  const double first = (1.9 + 1 + 0.729) / 2 / (1 - 0.6561);
  EXPECT_THAT(weights(1), Near({first, 10 - first}, 1e-6));
  EXPECT_THAT(weights(0.5)[0], testing::AllOf(testing::Gt(first), testing::Lt(5.5)));
}

TEST(Projection, ATableLosesNothing) {
  std::mt19937_64 random(3);
  const Instance instance = RandomInstance({.shape = Shape::kGrid, .states = 100}, random);
  const Model model = Build(instance.states, instance.pairs).value();
  const std::vector<double> weights = RandomWeights(instance, random);
  const SolveOptions traced{
      .gamma = 0.9, .features = {"tabular"}, .lambda = 0.7, .weighting = "uniform"};
  const Approximation given =
      Evaluated<Approximation>(model, instance.AsPolicy(weights), traced).value();
  EXPECT_LE(Distance(given.solution.values, PolicyValues(instance, weights, 0.9)), 1e-6);
  const Approximation best =
      Solved<Approximation>(model, {.gamma = 0.9, .features = {"tabular"}}).value();
  EXPECT_LE(Distance(best.solution.values, OptimalValues(instance, weights, 0.9)), 1e-6);
}

// The anchors are states 0 and 3, so q0 = 1 + gamma (2 q0 + q3) / 3 and q3 = gamma q0.
TEST(Anchors, TheFixedPointIsFoundNearGammaOne) {
  for (const double gamma : {0.9, 0.999999}) {
    const Approximation found =
        Solved<Approximation>(CycleOfFour(), {.gamma = gamma, .features = {"grid:2"}}).value();
    const double first = 1 / ((1 - gamma) * (1 + gamma / 3));
    EXPECT_EQ(found.solution.stop_reason, StopReason::kConverged);
    EXPECT_THAT(found.weights, Near({first, gamma * first}, found.solution.tolerance));
  }
}

TEST(Beliefs, GridsBoundTheTigerFromAbove) {
  for (const auto& [grid, value] :
       {std::pair("grid:2", 87.1795), {"grid:5", 29.1712}, {"grid:21", 19.3714}}) {
    const PomdpSolution found = Solved<PomdpSolution>(Tiger(), {.features = {grid}}).value();
    EXPECT_NEAR(*found.solution.start_value, value, 1e-4);
    EXPECT_GE(found.upper_bound, kTigerValue);
  }
}

TEST(Beliefs, TheBoundsHoldTheTigerAndItsPolicyEarnsThem) {
  const PomdpSolution found = Solved<PomdpSolution>(Tiger(), {}).value();
  EXPECT_EQ(found.solution.stop_reason, StopReason::kConverged);
  EXPECT_LE(found.lower_bound, kTigerValue + 1e-6);
  EXPECT_GE(found.upper_bound, kTigerValue);
  const Policy policy = pomdp::MakeVectorPolicy(found.vectors, Labels()).value();
  const PomdpSolution run = Evaluated<PomdpSolution>(Tiger(), policy, {.episodes = 300}).value();
  EXPECT_NEAR(*run.solution.start_value, kTigerValue, 2 * *run.margin);
}

TEST(Beliefs, OverTwoStepsItIsBestToListen) {
  const PomdpSolution found = Solved<PomdpSolution>(Tiger(), {.gamma = 1, .horizon = 2}).value();
  EXPECT_NEAR(found.lower_bound, -2, 1e-3);
  EXPECT_EQ(found.action, 0);
}

TEST(Question, AnOptionThatDoesNotApplyIsRefusedByName) {
  const Model model = CycleOfFour();
  EXPECT_THAT(Evaluated(model, uniform, {.targets = {"1"}, .lambda = 0.5}),
              Fails(kBadOption, "lambda does not go with a target"));
  EXPECT_THAT(Solved(model, {.horizon = 2, .rules = true}), Fails(kBadOption, "rules does not go"));
  EXPECT_THAT(Solved(model, {.gamma = 0.5, .seed = 1}),
              Fails(kBadOption, "or for evaluating a policy in a POMDP"));
  EXPECT_THAT(Solved(model, {.average = true, .features = {"tabular"}}),
              Fails(kBadOption, "average does not go"));
  EXPECT_THAT(Solved(Tiger(), {.q = true}),
              Fails(kBadOption, "q does not go with solving a POMDP"));
}

}  // namespace
}  // namespace markval
