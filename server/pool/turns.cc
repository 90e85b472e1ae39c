#include "server/pool/turns.h"

#include <chrono>

namespace markval {

bool Turns::Take(absl::FunctionRef<int()> rank, absl::FunctionRef<bool()> cancelled) {
  constexpr std::chrono::milliseconds kLookInterval(20);
  std::unique_lock lock(mutex_);
  if (held_ < count_) {
    ++held_;
    return true;
  }
  Waiter waiter;
  auto place = waiting_.emplace(rank(), &waiter);
  while (!waiter.woken.wait_for(lock, kLookInterval, [&] { return waiter.granted; })) {
    const bool leaves = cancelled();
    if (!leaves && rank() == place->first) continue;
    waiting_.erase(place);
    if (leaves) return false;
    place = waiting_.emplace(rank(), &waiter);
  }
  return true;
}

void Turns::Give() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) {
    --held_;
    return;
  }
  Waiter& next = *waiting_.extract(waiting_.begin()).mapped();
  next.granted = true;
  next.woken.notify_one();
}

bool Turns::WantedBy(int rank) const {
  const std::lock_guard lock(mutex_);
  return !waiting_.empty() && waiting_.begin()->first <= rank;
}

}  // namespace markval
