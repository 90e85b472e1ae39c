#include <filesystem>
#include <fstream>
#include <latch>
#include <stdexcept>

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

TEST(Job, LoopsAndCancellationWorkWhileEveryWorkerIsBusy) {
  std::latch busy(2);
  std::latch release(1);
  Pool pool(2);
  for (int i = 0; i < 2; ++i) {
    pool.Submit([&] {
      busy.count_down();
      release.wait();
    });
  }
  busy.wait();
  EXPECT_EQ(Job(pool).Sum(100, 1, [](size_t begin, size_t /*end*/) { return begin; }), 4950);
  bool ran = false;
  EXPECT_THROW(Job(pool, [] { return true; }).RunOnWorker([&] { ran = true; }), Cancelled);
  release.count_down();
  Job(pool).RunOnWorker([] {});
  EXPECT_FALSE(ran);
}

TEST(Job, CancellationUnwindsWorkOnAWorker) {
  std::atomic<bool> started = false;
  Job job(TestPool(), [&] { return started.load(); });
  const auto forever = [&] {
    for (;;) job.For(64, 1, [&](size_t /*begin*/, size_t /*end*/) { started = true; });
  };
  EXPECT_THROW(job.RunOnWorker(forever), Cancelled);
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

}  // namespace
}  // namespace markval
