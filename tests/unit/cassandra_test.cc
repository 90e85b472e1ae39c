#include <random>

#include "server/core/pomdp/belief_maps.h"
#include "server/formats/files.h"
#include "tests/unit/support.h"

namespace markval {
namespace {

using testing::ElementsAre;

constexpr std::string_view kHead = "discount: 5e-1 states: a b c actions: 2 observations: x y\n";
constexpr std::string_view kStill = "\nT: * identity O: * uniform\n";

absl::StatusOr<Model> Read(std::initializer_list<std::string_view> parts) {
  ModelFile file;
  for (const std::string_view part : parts) RETURN_IF_ERROR(file.Feed(part));
  return std::move(file).Finish();
}

std::vector<double> Successors(const Model& model, size_t pair) {
  std::vector<double> row(model.dynamics.states());
  const SparseRows& rows = model.dynamics.rows;
  for (const uint32_t e : rows.entries(model.dynamics.row(pair)))
    row[rows.column[e]] = rows.value[e];
  return row;
}

TEST(Cassandra, ReadsEveryFormOfStart) {
  for (const auto& [start, expected] : std::vector<std::pair<std::string, std::vector<double>>>{
           {"", {1. / 3, 1. / 3, 1. / 3}},
           {"start: uniform", {1. / 3, 1. / 3, 1. / 3}},
           {"start: .25 2.5E-1 +0.5", {0.25, 0.25, 0.5}},
           {"start: 0 1 0", {0, 1, 0}},
           {"start: c", {0, 0, 1}},
           {"start: 1", {0, 1, 0}},
           {"start include: a 2", {0.5, 0, 0.5}},
           {"start exclude : a", {0, 0.5, 0.5}}}) {
    EXPECT_THAT(Read({kHead, start, kStill})->start, Near(expected, 1e-15)) << start;
  }
}

TEST(Cassandra, LaterEntriesOverrideEarlierOnes) {
  const Model model = Read({kHead, "start: 0 0.5 0.5 T: 0 : a : c 0.3", kStill,
                            "T: 1 : * : * 0 T: 1 : * : b 1 T: * : c reset T:1:a uniform "
                            "T: 1 : c : c 0 T: 1 : c : a 0.5"})
                          .value();
  EXPECT_THAT(Successors(model, 0), ElementsAre(1, 0, 0));
  EXPECT_THAT(Successors(model, 1), Near({1. / 3, 1. / 3, 1. / 3}, 1e-15));
  EXPECT_THAT(Successors(model, 3), ElementsAre(0, 1, 0));
  EXPECT_THAT(Successors(model, 4), ElementsAre(0, 0.5, 0.5));
  EXPECT_THAT(Successors(model, 5), ElementsAre(0.5, 0.5, 0));
}

TEST(Cassandra, RewardsDependOnNextStatesAndObservations) {
  const Model model =
      Read(
          {"values: cost ", kHead,
           "T: * : * 0.5 0.5 0 O: * 1 0  0.25 0.75  0 1\n"
           "R: * : * : * : * 1  R: 0 : a  2 4  8 16  32 64  R: 1 : a : b -8 0  R: * : b : * : y 5"})
          .value();
  EXPECT_THAT(model.reward, Near({1 + 1 + 6, 0.5 - 1, 2.5, 2.5, 1, 1}, 1e-15));
  EXPECT_TRUE(model.costs);
  EXPECT_EQ(model.gamma, 0.5);
}

TEST(Cassandra, AnMdpHasItsOwnFormsOfReward) {
  const Model model = Read({"\xEF\xBB\xBF# A comment\r\nstates: T R actions: stay go start: R T: "
                            "stay identity T: go : * reset "
                            "R: go 1 2 3 4 R: stay : T 5 6 R: stay : R : R 7"})
                          .value();
  EXPECT_THAT(model.reward, ElementsAre(5, 2, 7, 4));
  EXPECT_FALSE(model.sensor || model.gamma);
}

TEST(Cassandra, WildcardsStaySparse) {
  const Model model = Read({"states: 30000 actions: 3 observations: 20000 T: * : * : * 0 T: * : * "
                            ": 7 1 O: * : * : 5 1 R: * : * : * : * 2"})
                          .value();
  EXPECT_EQ(model.dynamics.rows.column.size(), 1);
  EXPECT_EQ(model.sensor->rows.column.size(), 90'000);
  EXPECT_THAT(Read({"states: 100000 actions: 9 T: * uniform"}),
              Fails(kOverLimit, "stands for more"));
}

TEST(Cassandra, ErrorsHaveTheirLineAndColumn) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"T: 0 : d uniform", "line 4, column 8: expected one of the 3 states, and found 'd'"},
           {"  T: 1 : b 0.5 0.4 0", "line 4, column 3: state 'b', action '1'"},
           {"T: 1 : b 0.5 0.5\nO: * uniform", "line 5, column 1: expected number 3 of 3"},
           {"O: 1 : b 0.5 0.5 0", "line 4, column 18: the entry has more than its 2"},
           {"O: 1 : b : x 0.1", "line 4, column 1: on reaching state 'b', action '1'"},
           {"T: 0 : a : a -1", "line 4, column 14: a probability is -1"},
           {"R: 0 : a : a : x nan", "line 4, column 18: expected a number"},
           {"Q: 0", "line 4, column 1: expected `T:`"}}) {
    EXPECT_THAT(Read({kHead, kStill, text}), Fails(kBadFile, message));
  }
  EXPECT_THAT(Read({kHead, "T: 0 identity"}),
              Fails(kBadFile, "no T entry covers state 'a', action '1'"));
}

TEST(BeliefGridProperty, EachBeliefIsTheMeanOfItsAnchors) {
  std::mt19937 random(1);
  for (int trial = 0; trial < Trials(500); ++trial) {
    const int32_t states = 1 + trial % 7;
    const auto grid = std::static_pointer_cast<const pomdp::BeliefMap>(
        pomdp::MakeBeliefGrid(states, 2 + trial % 5).value());
    std::vector<double> point(states);
    for (double& chance : point) chance = trial % 2 == 0 ? random() % 3 : random() % 1000;
    point[random() % states] += 1;
    pomdp::Belief::Of(point).Spread(point);
    features::Encoded rows;
    grid->Encode({{}, point, point.size()}, rows);
    std::vector<double> mean(states);
    rows[0].ForEach([&](int32_t node, double share) {
      ASSERT_TRUE(share >= 0 && node < grid->traits().size);
      const pomdp::Belief anchor = grid->Anchor(node);
      for (size_t k = 0; k < anchor.size(); ++k) mean[anchor.state[k]] += share * anchor.chance[k];
    });
    EXPECT_THAT(mean, Near(point, 1e-11));
  }
}

}  // namespace
}  // namespace markval
