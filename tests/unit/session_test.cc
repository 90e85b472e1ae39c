#include "server/host/session.h"

#include <array>
#include <cmath>
#include <random>
#include <thread>

#include "server/host/registry.h"
#include "tests/unit/support.h"

namespace markval {
namespace {

using testing::ElementsAre;

std::shared_ptr<Session> NewSession(const learn::LearnerOptions& learner, int32_t states = 2) {
  return Session::Create({{learner, {Labels(states), Labels(states == 0 ? 0 : 2)}}}, TestPool())
      .value();
}

std::vector<learn::Knowledge> Known(Session& session) {
  Job job(TestPool());
  return session.Query({.all_states = true}, job).value().states;
}

absl::Status Import(Session& session, std::string_view log) {
  return session.ImportLog([&](LogTable& table) { return table.Feed(log); }).status();
}

// A walk between two states that pays 1 for leaving state 1, whichever action is taken.
struct Walk {
  explicit Walk(size_t size) {
    std::mt19937 random(3);
    for (size_t i = 0; i < size; ++i) {
      state.push_back(i == 0 ? 0 : next_state.back());
      action.push_back(static_cast<int32_t>(random() % 2));
      reward.push_back(state.back());
      next_state.push_back(static_cast<int32_t>(random() % 2));
    }
  }

  learn::Batch Part(size_t begin, size_t size) const {
    const auto part = [&](const auto& all) { return std::span(all).subspan(begin, size); };
    return {{part(state)}, part(action), part(reward), {part(next_state)}};
  }

  std::vector<int32_t> state, action, next_state;
  std::vector<double> reward;
};

class EveryMethod : public testing::TestWithParam<std::string> {
 protected:
  const learn::LearnerOptions options_{.method = GetParam(), .gamma = 0.9};
};
INSTANTIATE_TEST_SUITE_P(Session, EveryMethod, testing::Values("td", "model"));

TEST_P(EveryMethod, ApproachesTheExactValues) {
  const auto session = NewSession(options_);
  ASSERT_TRUE(session->Feed("", 0, Walk(400'000).Part(0, 400'000)).ok());
  EXPECT_NEAR(Known(*session)[0].value, 4.5, 0.05);
  EXPECT_NEAR(Known(*session)[1].value, 5.5, 0.05);
}

TEST_P(EveryMethod, TakesManyStreamsWhileQueried) {
  const auto session = NewSession(options_);
  const Walk walk(2000);
  std::vector<std::jthread> threads;
  for (const char* producer : {"a", "b", "c"}) {
    threads.emplace_back([&, producer] {
      for (size_t i = 0; i < 200; ++i) {
        EXPECT_EQ(session->Feed(producer, i + 1, walk.Part(10 * i, 10))->sequence, i + 1);
        session->Act(walk.Part(0, 3).state, {}, false).IgnoreError();
      }
    });
  }
  for (int i = 0; i < 50; ++i) EXPECT_LE(Known(*session)[0].value, 10);
  threads.clear();
  EXPECT_EQ(session->info().totals.transitions, 6000);
}

TEST(Session, AResentBatchCountsOnceAndAGapIsRefused) {
  const auto session = NewSession({.method = "td"});
  const Walk walk(10);
  for (const uint64_t sequence : {1, 2, 1, 2})
    ASSERT_TRUE(session->Feed("p", sequence, walk.Part(0, 10)).ok());
  EXPECT_THAT(session->Feed("p", 4, walk.Part(0, 10)), Fails(kSequenceGap, "must be 3"));
  EXPECT_THAT(session->Feed("q", 0, walk.Part(0, 10)), Fails(kBadBatch, "count from 1"));
  EXPECT_EQ(session->info().totals.transitions, 20);
}

TEST(Session, ABadBatchIsRefusedWholeAtItsFirstBadRow) {
  const auto session = NewSession({.method = "td"});
  Walk walk(10);
  walk.state[8] = 2;
  walk.reward[6] = NAN;
  const auto result = session->Feed("p", 1, walk.Part(0, 10));
  EXPECT_THAT(result, Fails(kBadBatch, "reward is nan"));
  EXPECT_EQ(RowOf(result.status()), 6);
  EXPECT_EQ(Known(*session)[1].coverage, 0);
  EXPECT_EQ(session->Feed("p", 1, walk.Part(0, 6))->sequence, 1);
}

TEST(Session, ALogIsAppliedWholeOrNotAtAll) {
  const auto session = NewSession({.method = "model", .gamma = 0.5}, 0);
  ASSERT_EQ(Import(*session, "s,a,r,sp\nx,go,1,x\n"), absl::OkStatus());
  std::string log = "s,a,r,sp\n";
  for (int i = 0; i < 10'000; ++i) log += "x,go,5,y\n";
  EXPECT_THAT(Import(*session, log + "x,go,oops,y\n"), Fails(kBadFile, "line 10002"));
  EXPECT_EQ(session->info().states, 1);
  EXPECT_NEAR(Known(*session)[0].value, 2, 1e-6);
}

TEST(Session, AFeederThatWaitsBehindALogCanLeave) {
  const auto session = NewSession({.method = "td"});
  const Walk walk(10);
  const auto imported = session->ImportLog([&](LogTable& table) {
    std::jthread([&] {
      EXPECT_THAT(session->Feed("p", 1, walk.Part(0, 10), [] { return true; }),
                  Fails(kCancelled, "cancelled"));
    }).join();
    return table.Feed("s,a,r,sp\n0,0,1,1\n");
  });
  ASSERT_TRUE(imported.ok());
  EXPECT_EQ(session->info().totals.transitions, 1);
}

TEST(Session, TruncationBootstrapsAndTerminationDoesNot) {
  const auto session = NewSession({.method = "td", .gamma = 0.5, .step_size = 1}, 0);
  ASSERT_EQ(
      Import(*session, "s,a,r,sp,terminated,truncated\nz,0,8,z,1,0\nx,0,1,z,0,1\ny,0,1,z,1,0\n"),
      absl::OkStatus());
  EXPECT_EQ(Known(*session)[1].value, 5);
  EXPECT_EQ(Known(*session)[2].value, 1);
  EXPECT_EQ(session->info().totals.episodes, 3);
}

TEST(Session, CountsNeverPreferAnUntriedActionAndReportWhatIsMissing) {
  const auto session = NewSession({.method = "model", .gamma = 0.5}, 0);
  ASSERT_EQ(Import(*session, "s,a,r,sp\nx,left,-1,x\ny,right,-3,z\n"), absl::OkStatus());
  const std::vector<learn::Knowledge> known = Known(*session);
  EXPECT_NEAR(known[0].value, -2, 1e-6);
  EXPECT_THAT((std::array{known[0].action, known[1].action, known[2].action}),
              ElementsAre(0, 1, -1));
  EXPECT_THAT((std::array{known[0].coverage, known[1].coverage, known[2].coverage}),
              Near({1, 0.5, 0}, 1e-6));
}

TEST(Registry, PagesWorkspacesAndExpiry) {
  Registry<const Policy> registry("policy");
  for (const char* name : {"c", "a", "b"})
    ASSERT_TRUE(registry.Add("w", name, std::make_shared<Policy>()).ok());
  ASSERT_TRUE(registry.Add("x", "a", std::make_shared<Policy>()).ok());
  EXPECT_THAT(registry.Add("w", "a", nullptr), Fails(kAlreadyExists, "'a'"));
  EXPECT_THAT(registry.Add("w", "../a", nullptr), Fails(kBadName, "'../a'"));
  EXPECT_THAT(registry.Get("x", "b"), Fails(kNotFound, "no policy named 'b'"));
  const auto page = registry.List("w", 2, registry.List("w", 2, "")->next_token).value();
  EXPECT_THAT(page.items, ElementsAre(testing::Key("c")));
  EXPECT_EQ(page.next_token, "");

  const auto held = std::make_shared<Policy>();
  const std::string in_use = registry.Add("w", "", held)->first;
  const std::string idle = registry.Add("w", "", std::make_shared<Policy>())->first;
  const auto now = std::chrono::steady_clock::now();
  const auto never_gone = [](const Origin&) { return false; };
  registry.Expire(now + std::chrono::minutes(59), never_gone);
  EXPECT_EQ(registry.List("w", 0, "")->items.size(), 5);
  registry.Expire(now + std::chrono::minutes(61), never_gone);
  EXPECT_THAT(registry.Get("w", idle), Fails(kNotFound, idle));
  EXPECT_TRUE(registry.Get("w", in_use).ok());
  registry.Expire(now, [](const Origin&) { return true; });
  EXPECT_THAT(registry.Get("w", in_use), Fails(kNotFound, in_use));
  EXPECT_TRUE(registry.Get("w", "a").ok());
}

}  // namespace
}  // namespace markval
