#include "server/pool/job.h"

#include <bit>
#include <mutex>

#include "absl/cleanup/cleanup.h"

namespace markval {
namespace {

constexpr std::chrono::milliseconds kPollInterval(5);
// Jobs of one rank take turns of this length, beside which refilling the caches costs little.
constexpr std::chrono::milliseconds kTimeSlice(250);
// The rank goes up each time that a job's running time doubles, until that is about a second. All
// longer jobs then share equally, so a newer one cannot starve an older.
constexpr int kHighestRank = 8;

}  // namespace

void Job::RunInTurn(absl::FunctionRef<void()> work, Clock::time_point due) {
  due_ = due;
  TakeTurn();
  const absl::Cleanup give = [&] {
    if (turn_began_) GiveTurn();
  };
  work();
}

int Job::Rank() const {
  const Clock::time_point now = Clock::now();
  if (now >= due_) return -1;
  const uint64_t intervals = (used_ + (now - turn_began_.value_or(now))) / kPollInterval;
  return std::min(static_cast<int>(std::bit_width(intervals)), kHighestRank);
}

void Job::TakeTurn() {
  if (!pool_.turns().Take([&] { return Rank(); }, [&] { return cancelled_ && cancelled_(); }))
    throw Cancelled();
  turn_began_ = Clock::now();
  if (watcher_) watcher_(true);
}

void Job::GiveTurn() {
  used_ += Clock::now() - *std::exchange(turn_began_, std::nullopt);
  if (watcher_) watcher_(false);
  pool_.turns().Give();
}

void Job::Poll() {
  if (std::this_thread::get_id() != owner_) return;
  const Clock::time_point now = Clock::now();
  if (now >= deadline_) throw PastDeadline();
  if (now < next_poll_) return;
  next_poll_ = now + kPollInterval;
  if (cancelled_ && cancelled_()) throw Cancelled();
  if (!turn_began_) return;
  const bool slice_is_over = now - *turn_began_ >= kTimeSlice;
  if (!pool_.turns().WantedBy(slice_is_over ? Rank() : Rank() - 1)) return;
  GiveTurn();
  TakeTurn();
}

void Job::Branch(size_t count, absl::FunctionRef<void(size_t, Job&)> task) {
  const Clock::time_point deadline = SetDeadline(Clock::time_point::max());
  const absl::Cleanup restore = [&] { SetDeadline(deadline); };
  std::mutex mutex;
  const auto cancelled = [&] {
    const std::scoped_lock lock(mutex);
    Poll();
    return cancelled_ && cancelled_();
  };
  pool_.For(count, [&](size_t i) {
    Job own(pool_, cancelled);
    own.SetDeadline(deadline);
    task(i, own);
  });
}

bool Job::Pause() {
  GiveTurn();
  std::this_thread::sleep_for(kPollInterval);
  TakeTurn();
  Poll();
  return Clock::now() < due_;
}

}  // namespace markval
