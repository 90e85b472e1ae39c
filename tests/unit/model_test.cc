#include <cmath>
#include <random>

#include "tests/unit/support.h"

namespace markval {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Labels, NumberedAndNamedLabelsShareOneDictionary) {
  Labels labels(3);
  EXPECT_EQ(labels.Find("2"), 2);
  EXPECT_EQ(labels.Find("02"), std::nullopt);
  EXPECT_EQ(labels.Find("-0"), std::nullopt);
  EXPECT_EQ(labels.Intern("3"), 3);
  EXPECT_TRUE(labels.numbered());
  EXPECT_EQ(labels.Intern("7"), 4);
  EXPECT_EQ(labels.Intern("4"), 5);
  EXPECT_EQ(labels[4], "7");
  EXPECT_THAT(labels.Append("7", kBadModel), Fails(kBadModel, "'7' is given twice"));
  EXPECT_THAT(labels.SortIfIntegers(), ElementsAre(0, 1, 2, 3, 5, 4));
}

TEST(Builder, SortsPairsAddsRepeatsAndDropsZeros) {
  const Model model = Build(3, {{1, 4, 7, {{2, 0.25}, {0, 0.5}, {2, 0.25}, {1, 0}}},
                                {0, 2, 5, {{1, 1}}},
                                {1, 3, 6, {}, 1}})
                          .value();
  EXPECT_THAT(model.action, ElementsAre(2, 3, 4));
  EXPECT_THAT(model.reward, ElementsAre(5, 6, 7));
  EXPECT_THAT(model.dynamics.first_pair, ElementsAre(0, 1, 3, 3));
  EXPECT_EQ(model.dynamics.ending(1), 1);
  EXPECT_TRUE(std::ranges::equal(model.dynamics.successors(2), std::vector{0, 2}));
  EXPECT_THAT(model.dynamics.rows.value, ElementsAre(0.5, 0.5, 1));
  EXPECT_THAT(model.notes, ElementsAre(HasSubstr("no actions and are worth 0: '2'")));
}

TEST(Builder, RenormalisesRowsThatAreCloseAndSaysSo) {
  const Model model =
      Build(2, {{0, 0, 0, {{0, 0.333333}, {1, 0.333333}}, 0.333333}, {1, 0, 0, {{1, 1}}}}).value();
  EXPECT_THAT(model.dynamics.rows.value, Near({1.0 / 3, 1.0 / 3, 1}, 1e-16));
  EXPECT_THAT(model.notes, ElementsAre("rows renormalised to sum to 1: 1"));
}

TEST(Builder, SharesOnlyIdenticalRows) {
  const Model model = Build(2, {{0, 0, 1, {{0, 0.5}, {1, 0.5}}},
                                {0, 1, 2, {{0, 0.5}, {1, 0.499}}, 0.001},
                                {1, 0, 3, {{1, 0.5}, {0, 0.5}}}})
                          .value();
  EXPECT_THAT(model.dynamics.row_of_pair, ElementsAre(0, 1, 0));
  EXPECT_EQ(model.dynamics.transitions, 6);
}

TEST(Builder, NamesWhatIsWrong) {
  const auto one = [](const Pair& pair) { return Build(2, {{0, 0, 0, {{0, 1}}}, pair}); };
  EXPECT_THAT(one({2, 0, 0, {{0, 1}}}), Fails(kBadModel, "state 2, action 0: the state must"));
  EXPECT_THAT(one({1, -1, 0, {{0, 1}}}), Fails(kBadModel, "the action must"));
  EXPECT_THAT(one({1, 0, NAN, {{0, 1}}}), Fails(kBadModel, "reward is nan"));
  EXPECT_THAT(one({1, 0, INFINITY, {{0, 1}}}), Fails(kBadModel, "reward is inf"));
  EXPECT_THAT(one({1, 0, 0, {{2, 1}}}), Fails(kBadModel, "next_state is 2"));
  EXPECT_THAT(one({1, 0, 0, {{0, NAN}}}), Fails(kBadModel, "probability is nan"));
  EXPECT_THAT(one({1, 0, 0, {{0, 1.5}, {1, -0.5}}}), Fails(kBadModel, "probability is -0.5"));
  EXPECT_THAT(one({1, 0, 0, {{0, 1.5}}, -0.5}), Fails(kBadModel, "termination is -0.5"));
  EXPECT_THAT(one({1, 0, 0, {{0, 0.9999}}}), Fails(kBadModel, "sum to 0.9999"));
  EXPECT_THAT(one({0, 0, 0, {{0, 1}}}), Fails(kBadModel, "already given in row 0"));
  EXPECT_EQ(RowOf(one({1, 0, 0, {}}).status()), 1);
  EXPECT_THAT(Build(2, {}), Fails(kBadModel, "no state-action pairs"));
  EXPECT_THAT(Build(2, {{0, 0, 0, {{0, 1}}}}, {1}), Fails(kBadModel, "start has 1 entries"));
  EXPECT_THAT(Build(2, {{0, 0, 0, {{0, 1}}}}, {1, 1}), Fails(kBadModel, "start sums to 2"));
}

TEST(BuilderProperty, TheModelDoesNotDependOnWhereChunksAreCut) {
  const std::vector<int32_t> state = {0, 0, 1, 2}, action = {0, 1, 0, 0}, successors = {3, 0, 1, 2};
  const std::vector<double> reward = {1, 2, 3, 4}, termination = {0, 1, 0, 0};
  const std::vector<int32_t> next_state = {0, 1, 2, 2, 0, 1};
  const std::vector<double> probability = {0.25, 0.25, 0.5, 1, 0.125, 0.875};
  std::mt19937 random(1);
  for (int trial = 0; trial < Trials(200); ++trial) {
    ModelBuilder builder(3);
    for (size_t pair = 0, entry = 0; pair < 4 || entry < 6;) {
      const size_t pairs = random() % (5 - pair);
      const size_t entries = random() % (7 - entry);
      const auto of_pairs = [&](const auto& all) { return std::span(all).subspan(pair, pairs); };
      const auto of_entries = [&](const auto& all) {
        return std::span(all).subspan(entry, entries);
      };
      ASSERT_EQ(
          builder.Add({of_pairs(state), of_pairs(action), of_pairs(reward), of_pairs(successors),
                       of_pairs(termination), of_entries(next_state), of_entries(probability)}),
          absl::OkStatus());
      pair += pairs;
      entry += entries;
    }
    const Model model = std::move(builder).Finish().value();
    ASSERT_THAT(model.dynamics.rows.begin, ElementsAre(0, 3, 3, 4, 6));
    ASSERT_THAT(model.dynamics.rows.value, Near(probability, 0));
    ASSERT_THAT(model.dynamics.termination, Near(termination, 0));
  }
}

class PolicyMatching : public testing::Test {
 protected:
  // State 1's actions are alike, and state 2 is terminal.
  const Model model_ =
      Build(3, {{0, 0, 1, {{1, 1}}}, {0, 2, 2, {{2, 1}}}, {1, 0, 3, {{2, 1}}}, {1, 1, 3, {{2, 1}}}})
          .value();

  absl::StatusOr<Array<double>> Weights(const Array<Policy::Entry>& entries,
                                        std::shared_ptr<const Spaces> spaces = nullptr) const {
    ASSIGN_OR_RETURN(const Policy policy, MakePolicy(entries, std::move(spaces)));
    return PairWeights(policy, model_);
  }
};

TEST_F(PolicyMatching, StatesWithNothingToChooseNeedNoRow) {
  EXPECT_THAT(Weights({{0, 2, 0.75}, {0, 0, 0.25}}).value(), ElementsAre(0.25, 0.75, 1, 0));
  EXPECT_THAT(PairWeights({.uniform = true}, model_).value(), ElementsAre(0.5, 0.5, 0.5, 0.5));
}

TEST_F(PolicyMatching, LabelsDecideRatherThanIndices) {
  auto spaces = std::make_shared<Spaces>();
  for (const char* label : {"1", "0"}) spaces->states.Intern(label);
  for (const char* label : {"2", "1"}) spaces->actions.Intern(label);
  EXPECT_THAT(Weights({{0, 1, 1}, {1, 0, 1}}, spaces).value(), ElementsAre(0, 1, 0, 1));
}

TEST_F(PolicyMatching, NamesWhatIsWrong) {
  EXPECT_THAT(Weights({{1, 0, 1}}), Fails(kBadPolicy, "no row for state '0'"));
  EXPECT_THAT(Weights({{0, 1, 1}}),
              Fails(kBadPolicy, "action '1', but that action is not available"));
  EXPECT_THAT(Weights({{0, 0, 1}, {3, 0, 1}}), Fails(kBadPolicy, "state '3', which is unknown"));
  EXPECT_THAT(Weights({{0, 0, 0.5}}), Fails(kBadPolicy, "sum to 0.5"));
  EXPECT_THAT(Weights({{0, 0, 0.5}, {0, 0, 0.5}}), Fails(kBadPolicy, "twice"));
  EXPECT_THAT(Weights({{0, 0, NAN}}), Fails(kBadPolicy, "probability is nan"));
}

}  // namespace
}  // namespace markval
