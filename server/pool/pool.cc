#include "server/pool/pool.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

namespace markval {
namespace {

// Waking a thread takes longer than many loops, so a waiter looks this long before it sleeps.
constexpr std::chrono::microseconds kSpin(200);

// Yielding, unlike a pure spin, hands the core to any other thread that wants it.
template <typename Ready>
void SpinUntil(const Ready& ready) {
  const auto end = std::chrono::steady_clock::now() + kSpin;
  while (!ready() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

}  // namespace

// The chunks are dealt into one run for each thread, which keeps a thread on the same data from
// loop to loop. Having finished its own run, a thread takes from the others.
struct Pool::Loop {
  struct alignas(64) Run {
    std::atomic<size_t> next;
    size_t end;
  };

  Loop(size_t count, size_t threads, absl::FunctionRef<void(size_t)> function)
      : body(function), runs(threads) {
    for (size_t i = 0; i < threads; ++i) {
      runs[i].next = count * i / threads;
      runs[i].end = count * (i + 1) / threads;
    }
  }

  void Drain(size_t seat) {
    try {
      for (size_t i = 0; i < runs.size(); ++i) {
        Run& run = runs[(seat + i) % runs.size()];
        for (size_t chunk = run.next++; chunk < run.end && !failed; chunk = run.next++) body(chunk);
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }

  absl::FunctionRef<void(size_t)> body;
  std::vector<Run> runs;
  size_t seats_taken = 1;  // Guarded by the pool's mutex.
  std::atomic<int> helpers = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error;
};

Pool::Pool(int workers) : size_(workers) {
  for (int i = 0; i < workers; ++i) workers_.emplace_back([this] { Work(); });
}

Pool::~Pool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    ++signals_;
  }
  posted_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Pool::Submit(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    ++signals_;
  }
  posted_.notify_one();
}

void Pool::For(size_t count, absl::FunctionRef<void(size_t)> body) {
  const size_t threads = std::min<size_t>(count, size_ / std::max(turns_.held(), 1));
  if (threads <= 1) {
    for (size_t chunk = 0; chunk < count; ++chunk) body(chunk);
    return;
  }
  Loop loop(count, threads, body);
  {
    const std::lock_guard lock(mutex_);
    loops_.push_back(&loop);
    ++signals_;
  }
  for (size_t i = 1; i < threads; ++i) posted_.notify_one();
  loop.Drain(0);

  const auto alone = [&] { return loop.helpers == 0; };
  SpinUntil(alone);
  std::unique_lock lock(mutex_);
  std::erase(loops_, &loop);
  helper_left_.wait(lock, alone);
  if (loop.error) std::rethrow_exception(loop.error);
}

void Pool::Work() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (!tasks_.empty()) {
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
    } else if (!loops_.empty()) {
      Loop& loop = *loops_.front();
      const size_t seat = loop.seats_taken++;
      if (loop.seats_taken == loop.runs.size()) loops_.erase(loops_.begin());
      ++loop.helpers;
      lock.unlock();
      loop.Drain(seat);
      lock.lock();
      --loop.helpers;  // The last use of `loop`, which its caller may now destroy.
      helper_left_.notify_all();
    } else {
      Await(lock);
    }
  }
}

void Pool::Await(std::unique_lock<std::mutex>& lock) {
  const auto changed = [this, seen = signals_.load()] { return signals_ != seen; };
  lock.unlock();
  SpinUntil(changed);
  lock.lock();
  posted_.wait(lock, changed);
}

}  // namespace markval
