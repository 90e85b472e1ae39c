// The questions that follow a solve, against the plain ones that they must enclose or equal. The
// service tests have independent answers.

#include <numeric>

#include "server/core/question/sweep.h"
#include "tests/unit/oracle.h"

namespace markval {
namespace {

using criteria::Solution;

class QuestionProperty : public testing::Test {
 protected:
  void Make(double ending) {
    const auto states = static_cast<int32_t>(2 + random_() % 12);
    const Instance instance = RandomInstance({.states = states, .ending = ending}, random_);
    model_ = Build(instance.states, instance.pairs).value();
    model_.start.assign(states, 1.0 / states);
    Array<double> effort(model_.action.begin(), model_.action.end());
    model_.named_rewards = {{"pay"}, {"effort", std::move(effort)}};
    for (double& reward : model_.reward) reward = -std::abs(reward);
  }
  Solution Ask(const SolveOptions& options) {
    Solution found = Solved(model_, options).value();
    EXPECT_EQ(found.stop_reason, engine::StopReason::kConverged);
    return found;
  }

  static constexpr double kNear = 3e-6;
  std::mt19937_64 random_{5};
  Model model_;
};

TEST_F(QuestionProperty, TheWorstAndBestCasesEncloseThePlainOne) {
  for (int trial = 0; trial < Trials(40) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    Make(0);
    for (SolveOptions options :
         {SolveOptions{.gamma = 0.9}, {.horizon = 4}, {.targets = {"0"}, .reach = true}}) {
      const double plain = *Ask(options).start_value;
      options.uncertainty = {.radius = 0, .adversary = true};
      EXPECT_NEAR(*Ask(options).start_value, plain, kNear);
      options.uncertainty.radius = 0.01;
      EXPECT_LE(*Ask(options).start_value, plain + kNear);
      options.uncertainty.optimistic = true;
      EXPECT_GE(*Ask(options).start_value, plain - kNear);
    }
  }
}

TEST_F(QuestionProperty, AConstrainedValueEqualsThePricedOne) {
  for (int trial = 0; trial < Trials(40) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    Make(0.05);
    const double used = Ask({.gamma = 0.9, .totals = true}).totals[1].value;
    const double bound =
        (used + *Ask({.gamma = 0.9, .minimize = true, .reward = "effort"}).start_value) / 2;
    const Solution found = Ask({.gamma = 0.9, .at_most = {{"effort", bound + kNear}}});
    const double price = *found.totals[1].price;
    EXPECT_LE(found.totals[1].value, bound + 2 * kNear);
    EXPECT_NEAR(*Ask({.gamma = 0.9, .mixture = {{"pay", 1}, {"effort", -price}}}).start_value,
                *found.start_value - price * (bound + kNear), kNear);
  }
}

TEST_F(QuestionProperty, FollowUpsAgreeWithEachOther) {
  for (int trial = 0; trial < Trials(20) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    Make(0);
    const Solution plain =
        Ask({.gamma = 0.9, .episodes = 200, .quantiles = {0.2, 0.8}, .rules = true});
    EXPECT_LE(plain.quantiles[0].tail_mean, plain.quantiles[1].tail_mean + kNear);
    EXPECT_GE(plain.rules->loss, -kNear);
    const Solution soft = Ask({.gamma = 0.9, .temperature = 1e-9, .gradient = true});
    EXPECT_NEAR(*soft.start_value, *plain.start_value, kNear);
    const Solution staged =
        Ask({.horizon = 3, .occupancy = true, .temperature = 1, .spread = true});
    EXPECT_NEAR(std::reduce(staged.occupancy.begin(), staged.occupancy.end()), 4, 1e-12);

    Job job(TestPool());
    const Array<double> weights = {1, 2, 3};
    const auto sweep = question::AnswerDraws(std::make_shared<Model>(model_), {.gamma = 0.9},
                                             {3, {{"pay", {3}, weights}}}, {}, job);
    EXPECT_NEAR(sweep->columns[1].second[2], 3 * *plain.start_value, 2 * kNear);
  }
}

}  // namespace
}  // namespace markval
