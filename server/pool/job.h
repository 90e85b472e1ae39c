#ifndef MARKVAL_SERVER_POOL_JOB_H_
#define MARKVAL_SERVER_POOL_JOB_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "server/pool/pool.h"

namespace markval {

// Unwinds a cancelled job, so that no numeric loop has to pass the news up by hand.
struct Cancelled : std::exception {};

// Unwinds the part of a job that was given a deadline.
struct PastDeadline : std::exception {};

// One computation's access to the pool, and its means of being cancelled.
class Job {
 public:
  using Clock = std::chrono::steady_clock;

  // `cancelled` is asked every few milliseconds, by one thread at a time.
  explicit Job(Pool& pool, std::function<bool()> cancelled = nullptr)
      : pool_(pool), cancelled_(std::move(cancelled)) {}

  Pool& pool() const { return pool_; }

  // Runs `work` on this thread, while holding one of the pool's turns. Whenever it polls, it gives
  // way to waiting jobs that have run for less time, so a short job does not wait for a long one.
  // Once `due` has passed it goes before all others, since it then only has to finish up.
  void RunInTurn(absl::FunctionRef<void()> work, Clock::time_point due = Clock::time_point::max());
  // Has `watcher` told each time that the job gains or loses its turn.
  void WatchTurns(std::function<void(bool has_turn)> watcher) { watcher_ = std::move(watcher); }

  // Sets when Poll starts to throw PastDeadline, and returns the time before. At first it is never.
  Clock::time_point SetDeadline(Clock::time_point deadline) {
    return std::exchange(deadline_, deadline);
  }

  // Throws Cancelled if the job is no longer wanted. Cheap enough to call every microsecond.
  void Poll();
  // Within RunInTurn, lets others have the turn for a moment. Returns whether time is left.
  bool Pause();

  // Polls at every few hundredth step of a tight loop.
  void PollAt(size_t step) {
    if (step % 512 == 0) [[unlikely]]
      Poll();
  }

  // Calls `body(begin, end)` in parallel on runs of `grain` that cover [0, size). The runs do not
  // depend on the number of workers, so neither do results.
  template <typename Body>
  void For(size_t size, size_t grain, const Body& body) {
    pool_.For((size + grain - 1) / grain, [&](size_t chunk) {
      Poll();
      body(chunk * grain, std::min(size, (chunk + 1) * grain));
    });
  }

  // Calls `task(i, job)` in parallel for each i below `count`. Each gets a job of its own, which
  // has this one's deadline, and is cancelled or waits for a turn along with it.
  void Branch(size_t count, absl::FunctionRef<void(size_t, Job&)> task);

  // Like For, and adds up what `body` returns, in order.
  template <typename Body>
  auto Sum(size_t size, size_t grain, const Body& body) {
    using Part = decltype(body(size_t{0}, size_t{0}));
    std::vector<Part> parts((size + grain - 1) / grain);
    For(size, grain, [&](size_t begin, size_t end) { parts[begin / grain] = body(begin, end); });
    return std::accumulate(parts.begin(), parts.end(), Part{});
  }

 private:
  // Its place in the queue for turns.
  int Rank() const;
  void TakeTurn();
  void GiveTurn();

  Pool& pool_;
  std::function<bool()> cancelled_;
  std::function<void(bool)> watcher_;
  const std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point next_poll_;
  std::optional<Clock::time_point> turn_began_;  // While it holds one.
  Clock::duration used_{};                       // By its earlier turns.
  Clock::time_point due_;
  Clock::time_point deadline_ = Clock::time_point::max();
};

}  // namespace markval

#endif  // MARKVAL_SERVER_POOL_JOB_H_
