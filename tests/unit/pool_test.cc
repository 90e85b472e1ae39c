#include <filesystem>
#include <fstream>
#include <latch>
#include <stdexcept>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/pool/job.h"
#include "server/pool/machine.h"
#include "tests/unit/support.h"

namespace markval {
namespace {

TEST(Pool, RunsEveryChunkOnceEvenWhenNested) {
  std::vector<std::atomic<int>> calls(40 * 50);
  TestPool().For(40, [&](size_t i) { TestPool().For(50, [&](size_t j) { ++calls[50 * i + j]; }); });
  for (const auto& count : calls) ASSERT_EQ(count, 1);
}

TEST(Pool, PutsEveryWorkerOnALoop) {
  std::latch all_inside(3);
  std::atomic<int> passed = 0;
  TestPool().For(3, [&](size_t /*chunk*/) {
    all_inside.arrive_and_wait();
    ++passed;
  });
  EXPECT_EQ(passed, 3);
}

TEST(Pool, RethrowsFromALoop) {
  const auto body = [](size_t chunk) {
    if (chunk == 77) throw std::length_error("77");
  };
  EXPECT_THROW(TestPool().For(100, body), std::length_error);
}

TEST(Job, SumDoesNotDependOnTheWorkers) {
  const auto total = [](int workers) {
    Pool pool(workers);
    return Job(pool).Sum(100'000, 100,
                         [](size_t begin, size_t /*end*/) { return 1.0 / (begin + 3); });
  };
  EXPECT_EQ(total(1), total(4));
}

// A job that keeps its turn until it is told to stop, and gives way only where it polls.
class Hog {
 public:
  Hog(Pool& pool, bool polls)
      : thread_([&, polls](const std::stop_token& stop) {
          Job job(pool);
          job.RunInTurn([&] {
            started_.count_down();
            for (; !stop.stop_requested(); ++steps_) polls ? job.Poll() : std::this_thread::yield();
          });
        }) {
    started_.wait();
  }

  int64_t steps() const { return steps_; }

 private:
  std::latch started_{1};
  std::atomic<int64_t> steps_ = 0;
  std::jthread thread_;
};

TEST(Job, LoopsAndCancellationWorkWhileEveryTurnIsHeld) {
  Pool pool(2);
  const Hog first(pool, /*polls=*/false);
  const Hog second(pool, /*polls=*/false);
  EXPECT_EQ(Job(pool).Sum(100, 1, [](size_t begin, size_t /*end*/) { return begin; }), 4950);
  bool ran = false;
  EXPECT_THROW(Job(pool, [] { return true; }).RunInTurn([&] { ran = true; }), Cancelled);
  EXPECT_FALSE(ran);
  EXPECT_EQ(pool.turns().held(), 2);
}

TEST(Job, AnEndlessJobGivesWayAndRestsMeanwhile) {
  Pool pool(1);
  const Hog endless(pool, /*polls=*/true);
  int64_t steps = 0;
  Job(pool).RunInTurn([&] {
    steps = endless.steps();
    for (int i = 0; i < 1000; ++i) std::this_thread::yield();
    EXPECT_EQ(endless.steps(), steps);
  });
  while (endless.steps() == steps) std::this_thread::yield();  // It then goes on.
}

TEST(Job, NoMoreRunAtOnceThanThereAreWorkers) {
  Pool pool(2);
  std::atomic<int> running = 0;
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int i = 0; i < 200; ++i) {
        Job(pool).RunInTurn([&] {
          EXPECT_LE(++running, 2);
          std::this_thread::yield();
          --running;
        });
      }
    });
  }
}

TEST(Job, CancellationUnwindsWorkAndFreesItsTurn) {
  std::atomic<bool> started = false;
  Job job(TestPool(), [&] { return started.load(); });
  const auto forever = [&] {
    for (;;) job.For(64, 1, [&](size_t /*begin*/, size_t /*end*/) { started = true; });
  };
  EXPECT_THROW(job.RunInTurn(forever), Cancelled);
  EXPECT_EQ(TestPool().turns().held(), 0);
}

TEST(Memory, AClaimCountsAgainstOthersUntilItEnds) {
  const Limits usual = limits();
  limits().memory = static_cast<int64_t>(ResidentMemory() + 3e9);
  const auto elsewhere = [](const std::function<bool()>& pause) {
    absl::Status status;
    std::jthread([&] {
      const MemoryClaim claim;
      MemoryClaim::WaitWith(pause);
      status = ReserveMemory("the second", 2e9);
    }).join();
    return status;
  };
  auto claim = std::make_unique<MemoryClaim>();
  ASSERT_EQ(ReserveMemory("the first", 2e9), absl::OkStatus());
  EXPECT_EQ(ReserveMemory("the first again", 2e9), absl::OkStatus());
  EXPECT_THAT(elsewhere(nullptr), Fails(kOverLimit, "limit `memory`"));
  int pauses = 0;
  EXPECT_THAT(elsewhere([&] { return ++pauses < 3; }), Fails(kOverLimit, "limit `memory`"));
  EXPECT_EQ(pauses, 3);
  claim.reset();
  EXPECT_EQ(elsewhere(nullptr), absl::OkStatus());
  limits() = usual;
}

TEST(UsableCpus, ObeysTheQuotaOfAnyEnclosingGroup) {
  const std::filesystem::path root = std::filesystem::path(testing::TempDir()) / "markval-cpus";
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  std::filesystem::remove_all(root);
  const int unlimited = UsableCpus(root);
  write("proc/self/cgroup", "0::/pod/app\n");
  write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(UsableCpus(root), unlimited);
  write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  EXPECT_EQ(UsableCpus(root), 1);

  write("proc/self/cgroup", "3:cpu,cpuacct:/job\n");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(UsableCpus(root), unlimited);
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(UsableCpus(root), 1);
  std::filesystem::remove_all(root);
}

TEST(Job, ItsBranchesShareItsDeadlineAndAreCancelledWithIt) {
  Pool pool(3);
  std::atomic<int> begun = 0;
  const auto spin = [&](size_t /*task*/, Job& own) {
    for (++begun;;) own.Poll();
  };
  Job cancelled(pool, [&] { return begun > 0; });
  EXPECT_THROW(cancelled.Branch(9, spin), Cancelled);
  Job late(pool);
  late.SetDeadline(Job::Clock::now());
  EXPECT_THROW(late.Branch(9, spin), PastDeadline);
}

}  // namespace
}  // namespace markval
