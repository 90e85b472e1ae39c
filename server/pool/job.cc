#include "server/pool/job.h"

#include <atomic>
#include <future>
#include <memory>

namespace markval {
namespace {

constexpr std::chrono::milliseconds kPollInterval(5);

}  // namespace

void Job::RunOnWorker(const std::function<void()>& work) {
  // Whichever side sets `claimed` first decides whether the work runs.
  const auto claimed = std::make_shared<std::atomic<bool>>(false);
  const auto task = std::make_shared<std::packaged_task<void()>>([&] {
    owner_ = std::this_thread::get_id();
    work();
  });
  std::future<void> done = task->get_future();
  pool_.Submit([claimed, task] {
    if (!claimed->exchange(true)) (*task)();
  });
  while (done.wait_for(kPollInterval) != std::future_status::ready && !*claimed) {
    if (cancelled_ && cancelled_() && !claimed->exchange(true)) throw Cancelled();
  }
  done.wait();
  owner_ = std::this_thread::get_id();
  done.get();
}

void Job::Poll() {
  if (!cancelled_ || std::this_thread::get_id() != owner_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_poll_) return;
  next_poll_ = now + kPollInterval;
  if (cancelled_()) throw Cancelled();
}

}  // namespace markval
