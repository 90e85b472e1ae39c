#include <Eigen/Core>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "server/core/learn/network.h"
#include "server/core/learn/trainer.h"
#include "tests/unit/support.h"

namespace markval {
namespace {

const Spaces& Square() {
  static const Spaces square{Labels(), Labels(2), {{0, 0}, {1, 1}}};
  return square;
}

// Random walks in the unit square, in interleaved lanes, with ends, time limits and jumps.
struct Log {
  static constexpr size_t kSize = 1500;

  explicit Log(int lanes) {
    std::mt19937 random(7);
    std::uniform_real_distribution<double> unit;
    std::vector<std::array<double, 2>> at(lanes, {0.5, 0.5});
    for (size_t i = 0; i < kSize; ++i) {
      lane.push_back(static_cast<int32_t>(random() % lanes));
      auto& point = at[lane.back()];
      for (double& x : point) {
        state.push_back(x);
        next_state.push_back(x = std::clamp(x + 0.4 * (unit(random) - 0.5), 0.0, 1.0));
      }
      action.push_back(static_cast<int32_t>(random() % 2));
      reward.push_back(point[0] - action.back());
      terminated[i] = unit(random) < 0.02;
      truncated[i] = unit(random) < 0.01;
      if (terminated[i] || truncated[i] || unit(random) < 0.01)
        point = {unit(random), unit(random)};
    }
  }

  learn::Batch All() const {
    return {{{}, state, 2}, action, reward, {{}, next_state, 2}, terminated, truncated, lane};
  }

  std::vector<double> state, reward, next_state;
  std::vector<int32_t> action, lane;
  std::array<bool, kSize> terminated, truncated;
};

std::unique_ptr<learn::Trainer> NewTrainer(const learn::LearnerOptions& options) {
  return learn::Trainer::Create({options, Square()}, TestPool()).value();
}

std::shared_ptr<const learn::Estimate> EstimateOf(const learn::Trainer& trainer) {
  if (const learn::Estimate* current = trainer.learner().current()) return {current, [](auto) {}};
  Job job(TestPool());
  return trainer.learner().BeginFit()(job).value();
}

std::vector<double> Values(const learn::Trainer& trainer, const States& states) {
  std::vector<learn::Knowledge> known(states.size());
  EstimateOf(trainer)->Assess(states, /*exploring=*/false, known, {});
  std::vector<double> values(known.size());
  std::ranges::transform(known, values.begin(), &learn::Knowledge::value);
  return values;
}

TEST(Learners, CutsQueriesAndSnapshotsChangeNoBit) {
  const Log log(3);
  const States probes = log.All().state.Part(0, 50);
  struct Case {
    const char* method;
    const char* features;
    double lambda = 0;
  };
  for (const auto [method, features, lambda] : {Case{"model", "grid:4"},
                                                {"monte-carlo", "tiles:2x3"},
                                                {"monte-carlo", "knn:5"},
                                                {"monte-carlo", "mlp:4"},
                                                {"td", "fourier:2"},
                                                {"td", "tiles:4x4", 0.9},
                                                {"td", "mlp:4,4", 0.5},
                                                {"lstd", "rbf:3"},
                                                {"lstd", "grid:4", 0.8},
                                                {"q", "grid:4"},
                                                {"q", "simplex:4", 0.8},
                                                {"sarsa", "tiles:4x4", 0.9},
                                                {"melo-ribeiro", "grid:4"},
                                                {"interpolated-q", "nearest:3"},
                                                {"soft-aggregation", "soft:3"}}) {
    SCOPED_TRACE(std::string(method) + " " + features);
    const learn::LearnerOptions options{
        .method = method, .gamma = 0.9, .features = {features}, .lambda = lambda};
    const auto whole = NewTrainer(options);
    ASSERT_EQ(whole->Apply(0, log.All()), absl::OkStatus());
    auto pieces = NewTrainer(options);
    std::mt19937 random(1);
    for (size_t at = 0, size = 0; at < Log::kSize; at += size) {
      size = std::min<size_t>(1 + random() % 90, Log::kSize - at);
      ASSERT_EQ(pieces->Apply(0, log.All().Part(at, size)), absl::OkStatus());
      Values(*pieces, probes);
      pieces = pieces->Restored(Archive::Save(*pieces)).value();
    }
    EXPECT_EQ(Values(*pieces, probes), Values(*whole, probes));
    EXPECT_NE(Values(*whole, probes)[0], 0);
    EXPECT_EQ(pieces->totals().episodes, whole->totals().episodes);
    EXPECT_FALSE(Archive::Load({}, *pieces).ok());
  }
}

// TD(lambda) as the textbook has it, with a whole trace for each lane.
std::vector<double> TextbookTd(const Log& log, const learn::Setup& setup) {
  const learn::Batch batch = log.All();
  const size_t size = setup.map().traits().size;
  const auto features = [&](const States& states, size_t i) {
    features::Encoded rows;
    setup.map().Encode(states.Part(i, 1), rows);
    Eigen::VectorXd x = Eigen::VectorXd::Zero(size);
    rows[0].ForEach([&](int32_t k, double value) { x[k] += value; });
    return x;
  };
  Eigen::VectorXd weights = Eigen::VectorXd::Zero(size);
  std::map<int32_t, std::pair<Eigen::VectorXd, double>> lanes;  // A trace, and the last x.
  for (size_t i = 0; i < batch.size(); ++i) {
    auto& [trace, last] = lanes[log.lane[i]];
    if (trace.size() == 0 || last != log.state[2 * i]) trace.setZero(size);
    last = log.terminated[i] || log.truncated[i] ? NAN : log.next_state[2 * i];
    const Eigen::VectorXd x = features(batch.state, i);
    const double future = log.terminated[i] ? 0 : features(batch.next_state, i).dot(weights);
    trace *= setup.gamma * setup.lambda;
    trace = setup.replacing_traces ? trace.cwiseMax(x).eval() : trace + x;
    weights += *setup.step_size * (log.reward[i] + setup.gamma * future - x.dot(weights)) * trace;
  }
  return {weights.begin(), weights.end()};
}

TEST(Td, MatchesTheTextbookWithATraceForEachLane) {
  for (const int lanes : {1, 4}) {
    for (const bool replacing : {false, true}) {
      for (const char* features : {"tiles:4x4", "grid:5"}) {
        const Log log(lanes);
        const auto trainer = NewTrainer({.method = "td",
                                         .gamma = 0.95,
                                         .features = {features},
                                         .lambda = 0.8,
                                         .replacing_traces = replacing,
                                         .step_size = 0.02});
        ASSERT_EQ(trainer->Apply(0, log.All()), absl::OkStatus());
        EXPECT_THAT(EstimateOf(*trainer)->weights()->values,
                    Near(TextbookTd(log, trainer->setup()), 1e-7));
      }
    }
  }
}

TEST(Network, GradientMatchesDifferences) {
  learn::Setup setup;
  setup.representation = features::MakeRepresentation({"mlp:5,4"}, Square()).value();
  std::mt19937 random(2);
  const auto parameters = std::make_shared<Array<double>>(3 * 5 + 6 * 4 + 5 * 2);
  for (double& parameter : *parameters) parameter = std::normal_distribution(0.3, 1.0)(random);
  setup.initial_weights = parameters;
  const auto make = [&] {
    learn::Network network(setup, /*controls=*/true);
    EXPECT_EQ(network.Grow(2, 2), absl::OkStatus());
    return network;
  };
  const Log log(1);
  features::Encoded rows;
  setup.map().Encode(log.All().state, rows);
  for (size_t i = 0; i < 200; i += 10) {
    const features::Row row = rows.Pair(i, log.action[i], 2);
    std::vector<double> slopes;
    for (double& parameter : *parameters) {
      const double kept = std::exchange(parameter, parameter + 1e-6);
      const double above = make().Value(row);
      parameter = kept - 1e-6;
      slopes.push_back((above - make().Value(row)) / 2e-6);
      parameter = kept;
    }
    EXPECT_THAT(make().Gradient(row), Near(slopes, 1e-6));
    EXPECT_GT(std::ranges::count_if(slopes, [](double slope) { return slope != 0; }), 10);
  }
}

// Calls `check(point, row)` at random points of a box with three unlike axes, and at its corners.
template <typename Check>
void ForPoints(const std::string& spec, const Check& check) {
  const Box box{{-1, 0, 10}, {1, 1e-3, 30}};
  const auto features = features::MakeRepresentation({spec}, {Labels(), Labels(1), box})->features;
  std::mt19937 random(4);
  for (int trial = 0; trial < Trials(500); ++trial) {
    std::array<double, 3> unit;
    std::array<double, 3> point;
    for (size_t j = 0; j < 3; ++j) {
      unit[j] = trial < 8 ? trial >> j & 1 : std::uniform_real_distribution()(random);
      point[j] = std::lerp(box.low[j], box.high[j], unit[j]);
    }
    features::Encoded rows;
    features->Encode({{}, point, 3}, rows);
    std::vector<double> row(features->traits().size);
    rows[0].ForEach([&](int32_t k, double value) { row.at(k) += value; });
    check(unit, row);
  }
}

TEST(FeaturesProperty, InterpolationReproducesThePoint) {
  for (const char* spec : {"grid:3,4,5", "simplex:3,4,5"}) {
    ForPoints(spec, [](const auto& unit, const std::vector<double>& row) {
      std::vector<double> mean(3);
      for (int node = 0; node < 60; ++node) {
        const std::array at = {node / 20, node / 5 % 4, node % 5};
        for (int j = 0; j < 3; ++j) mean[j] += row[node] * at[j] / (j + 2);
      }
      EXPECT_THAT(unit, Near(mean, 1e-12));
    });
  }
}

TEST(FeaturesProperty, PartitionsAndTilingsHaveTheirSums) {
  for (const auto& [spec, sum] : {std::pair("bins:4", 1),
                                  {"nearest:4", 1},
                                  {"soft:3", 1},
                                  {"grid:3", 1},
                                  {"simplex:3", 1},
                                  {"tiles:6x3", 6},
                                  {"tiles:8x9:hash=50", 8}}) {
    ForPoints(spec, [expected = sum](const auto& /*unit*/, const std::vector<double>& row) {
      EXPECT_GE(std::ranges::min(row), 0);
      EXPECT_NEAR(std::reduce(row.begin(), row.end()), expected, 1e-12);
    });
  }
}

TEST(FeaturesProperty, SmoothBasesMatchTheirFormulas) {
  const auto expect = [](const char* spec, const auto& formula) {
    ForPoints(spec, [&](const auto& x, const std::vector<double>& row) {
      ASSERT_EQ(row.size(), 27);
      for (int k = 0; k < 27; ++k) {
        const std::array n = {k / 9, k / 3 % 3, k % 3};
        EXPECT_NEAR(row[k], formula(Eigen::Vector3d(n[0], n[1], n[2]), Eigen::Vector3d(x.data())),
                    1e-12);
      }
    });
  };
  expect("fourier:2", [](const auto& n, const auto& x) { return std::cos(M_PI * n.dot(x)); });
  expect("rbf:3:width=1",
         [](const auto& n, const auto& x) { return std::exp(-(2 * x - n).squaredNorm() / 2); });
}

TEST(FeaturesProperty, AMangledSpecIsRefusedOrUsable) {
  const std::array<std::string, 5> seeds = {"tiles:8x4,3:hash=64", "rbf:3,4:width=0.5", "mlp:4,4",
                                            "grid:5", "polynomial:3"};
  const std::string letters = "0123456789:x,=-.e ";
  const Log log(1);
  std::mt19937 random(5);
  int usable = 0;
  for (int trial = 0; trial < Trials(2000); ++trial) {
    std::string spec = seeds[trial % seeds.size()];
    spec.replace(random() % spec.size(), random() % 2, random() % 2,
                 letters[random() % letters.size()]);
    const auto trainer =
        learn::Trainer::Create({{.method = "td", .features = {spec}}, Square()}, TestPool());
    if (!trainer.ok()) {
      EXPECT_THAT(ReasonOf(trainer.status()), testing::AnyOf("BAD_OPTION", "OVER_LIMIT")) << spec;
      continue;
    }
    ++usable;
    ASSERT_EQ((*trainer)->Apply(0, log.All().Part(0, 5)), absl::OkStatus());
    EXPECT_TRUE(std::isfinite(Values(**trainer, log.All().state.Part(0, 1))[0])) << spec;
  }
  EXPECT_GT(usable, 100);
}

}  // namespace
}  // namespace markval
