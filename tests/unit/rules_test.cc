// The evaluator, the builder, and the questions that only their models can be asked.

#include <hwy/targets.h>

#include <Eigen/Dense>
#include <random>
#include <unsupported/Eigen/MatrixFunctions>

#include "server/core/rules/evaluator.h"
#include "server/formats/files.h"
#include "server/host/stored.h"
#include "tests/unit/defined.h"
#include "tests/unit/support.h"

namespace markval {
namespace {

using rules::Op;

absl::StatusOr<Model> ReadFile(std::string_view bytes) {
  ModelFile file;
  RETURN_IF_ERROR(file.Feed(bytes));
  return std::move(file).Finish();
}

double Scalar(Op op, double a, double b, double c) {
  const std::map<Op, double> results = {{Op::kAdd, a + b},
                                        {Op::kSubtract, a - b},
                                        {Op::kMultiply, a * b},
                                        {Op::kDivide, a / b},
                                        {Op::kPower, std::pow(a, b)},
                                        {Op::kModulo, a - b * std::floor(a / b)},
                                        {Op::kMinimum, std::min(a, b)},
                                        {Op::kMaximum, std::max(a, b)},
                                        {Op::kLess, a < b},
                                        {Op::kLessEqual, a <= b},
                                        {Op::kEqual, a == b},
                                        {Op::kAnd, a != 0 && b != 0},
                                        {Op::kOr, a != 0 || b != 0},
                                        {Op::kNot, a == 0},
                                        {Op::kAbs, std::abs(a)},
                                        {Op::kFloor, std::floor(a)},
                                        {Op::kExp, std::exp(a)},
                                        {Op::kLog, std::log(a)},
                                        {Op::kSqrt, std::sqrt(a)},
                                        {Op::kSin, std::sin(a)},
                                        {Op::kCos, std::cos(a)},
                                        {Op::kWhere, a != 0 ? b : c}};
  return results.at(op);
}

TEST(Evaluator, EachOperationIsTheScalarOneOnEveryCpu) {
  constexpr size_t kLanes = 203;
  std::mt19937 random(1);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int code = static_cast<int>(Op::kAdd); code <= static_cast<int>(Op::kWhere); ++code) {
      const auto op = static_cast<Op>(code);
      rules::Graph graph;
      std::array<rules::NodeId, 3> operands = {rules::kNone, rules::kNone, rules::kNone};
      for (int i = 0; i < rules::Arity(op); ++i) operands[i] = graph.Input(Op::kState, i);
      const rules::NodeId root = graph.Apply(op, operands[0], operands[1], operands[2]);
      rules::Evaluator evaluator(graph, {}, {}, {&root, 1}, kLanes);
      std::array<std::array<double, kLanes>, 3> x = {};
      for (int i = 0; i < rules::Arity(op); ++i) {
        for (double& value : x[i]) value = (static_cast<double>(random() % 25) - 12) / 4;
        std::ranges::copy(x[i], evaluator.input(Op::kState, i));
      }
      evaluator.Run(kLanes);
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const double expected = Scalar(op, x[0][lane], x[1][lane], x[2][lane]);
        ASSERT_THAT(evaluator[root][lane], testing::NanSensitiveDoubleEq(expected))
            << "operation " << code << " of " << x[0][lane] << " and " << x[1][lane];
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Explorer, TheModelDoesNotDependOnTheWorkers) {
  Pool one(1);
  for (const Definition& definition :
       {StockRules(100'000), Definition{.program = kQueuesProgram, .parameters = {{"N", 300}}}}) {
    EXPECT_TRUE(ContentsOf(Defined(definition, one)).definition ==
                ContentsOf(Defined(definition, TestPool())).definition);
  }
}

TEST(Explorer, ShiftedRowsGiveTheValuesOfPlainOnes) {
  constexpr int32_t kSize = 40;
  std::vector<Pair> pairs;
  for (int32_t stock = 0; stock < kSize; ++stock) {
    for (int32_t held = stock; held < std::min(stock + 2, kSize); ++held) {
      pairs.push_back({stock,
                       held - stock,
                       2.0 * stock,
                       {{held, 0.5}, {std::max(held - 1, 0), 0.3}, {std::max(held - 2, 0), 0.2}}});
    }
  }
  const Model plain = Build(kSize, pairs).value();
  const Model shifted = Defined(StockRules(kSize), TestPool());
  for (const SolveOptions& options :
       {SolveOptions{.gamma = 0.99}, SolveOptions{.horizon = 9}, SolveOptions{.average = true}}) {
    const Solution expected = Solved(plain, options).value();
    const Solution found = Solved(shifted, options).value();
    const auto column = options.average ? &Solution::gains : &Solution::values;
    EXPECT_THAT(found.*column, testing::Pointwise(testing::DoubleNear(2e-6), expected.*column));
  }
}

TEST(Rates, TimeBoundedValuesAreThoseOfTheMatrixExponential) {
  constexpr int kSide = 4;
  constexpr int kStates = kSide * kSide;
  Eigen::MatrixXd generator = Eigen::MatrixXd::Zero(kStates, kStates);
  Eigen::VectorXd length(kStates);
  for (int s = 0; s < kStates; ++s) {
    const auto [n, m] = std::div(s, kSide);
    if (n + 1 < kSide) generator(s, s + kSide) = 1;
    if (n > 0 && m + 1 < kSide) generator(s, s - kSide + 1) = 3;
    if (m > 0) generator(s, s - 1) = 3;
    generator(s, s) = -generator.row(s).sum();
    length[s] = n + m;
  }
  const Model model = Defined({.program = kQueuesProgram}, TestPool());
  const Model copy = ReadFile(UmbOf(model)).value();
  for (const double time : {1e-3, 2.0, 1e5}) {
    const Eigen::VectorXd expected = (generator * time).exp() * length;
    for (const Model* asked : {&model, &copy}) {
      const Solution found = Solved(*asked, {.property = fmt::format("R=? [I={}]", time)}).value();
      EXPECT_EQ(found.stop_reason, StopReason::kConverged);
      EXPECT_THAT(found.values, Near({expected.begin(), expected.end()}, found.error_bound + 1e-9));
    }
  }
}

// With t left, the value solves v' = max(2 - v, 1). So waiting is best until v = 1, at t = log 2.
TEST(Rates, TheBestActionChangesWithTheTimeLeft) {
  const Model model = ReadFile("s,a,sp,rate,reward,flow\nx,wait,y,1,2,0\nx,work,x,1,0,1\n").value();
  const Solution found = Solved(model, {.horizon = 3}).value();
  EXPECT_NEAR(found.values[0], 4 - std::log(2), found.error_bound);
  EXPECT_LE(found.error_bound, 1e-6);
}

TEST(Properties, BuildingOnlyWhatIsNeededChangesNoValue) {
  const Model whole = Defined({.program = kWalkProgram}, TestPool());
  const Model unbuilt = Defined({.program = kWalkProgram}, TestPool(), /*build=*/false);
  const std::map<std::string, double> values = {{R"(Pmin=? [ F "top" ])", 0.16 / 0.52},
                                                {"Pmin=? [ x>1 U<=2 x=4 ]", 0.16},
                                                {R"(R{"height"}max=? [ C<=2 ])", 3},
                                                {"Tmin=? [ F !inside ]", 1}};
  for (const auto& [property, value] : values) {
    for (const Model* model : {&whole, &unbuilt})
      EXPECT_NEAR(*Solved(*model, {.property = property})->start_value, value, 1e-6) << property;
  }
}

}  // namespace
}  // namespace markval
