#include "server/store/journal.h"

#include "server/core/base/counters.h"

namespace markval {
namespace {

using std::chrono::milliseconds;

// A smaller group waits a little for more, unless someone is waiting for it.
constexpr size_t kGroupBytes = 4 << 20;
constexpr size_t kMostBytes = 32 << 20;

}  // namespace

Journal::Journal(Store& store)
    : store_(store), thread_([this](const std::stop_token& stop) { Commit(stop); }) {}

absl::Status Journal::Wait(const std::function<bool()>& done, const Cancel& cancelled) {
  std::unique_lock lock(mutex_);
  while (!finished_.wait_for(lock, milliseconds(50), [&] { return done() || !failure_.ok(); })) {
    if (cancelled && cancelled()) return Error(kCancelled, "the call was cancelled");
  }
  return done() ? absl::OkStatus() : failure_;
}

absl::Status Journal::Admit(const Cancel& cancelled) {
  return Wait([&] { return bytes_ < kMostBytes && failure_.ok(); }, cancelled);
}

uint64_t Journal::Append(Store::Record record) {
  const std::lock_guard lock(mutex_);
  bytes_ += record.bytes.size();
  counters().uncommitted_bytes += std::ssize(record.bytes);
  if (waiting_.empty() || bytes_ >= kGroupBytes) posted_.notify_one();
  waiting_.push_back(std::move(record));
  return ++appended_;
}

absl::Status Journal::Await(uint64_t ticket, const Cancel& cancelled) {
  return Wait(
      [&] {
        if (std::exchange(awaited_, std::max(awaited_, ticket)) < ticket) posted_.notify_one();
        return Safe(ticket);
      },
      cancelled);
}

void Journal::Commit(const std::stop_token& stop) {
  std::vector<Store::Record> group;
  uint64_t last = 0;
  std::unique_lock lock(mutex_);
  while (posted_.wait(lock, stop, [&] { return !waiting_.empty() || !group.empty(); })) {
    posted_.wait_for(lock, stop, milliseconds(50), [&] {
      return failure_.ok() && (bytes_ >= kGroupBytes || awaited_ > committed_);
    });
    if (group.empty()) {
      group.swap(waiting_);
      last = appended_;
    }
    lock.unlock();
    const auto start = std::chrono::steady_clock::now();
    absl::Status status = store_.Append(group);
    counters().commit_seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    ++(status.ok() ? counters().commits : counters().failed_commits);
    size_t bytes = 0;
    for (; status.ok() && !group.empty(); group.pop_back()) bytes += group.back().bytes.size();
    lock.lock();
    bytes_ -= bytes;
    counters().uncommitted_bytes -= static_cast<int64_t>(bytes);
    if (status.ok()) committed_ = last;
    failure_ = std::move(status);
    finished_.notify_all();
    if (!failure_.ok() && stop.stop_requested()) return;
  }
}

}  // namespace markval
