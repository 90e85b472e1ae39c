#ifndef MARKVAL_SERVER_POOL_TURNS_H_
#define MARKVAL_SERVER_POOL_TURNS_H_

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>

#include "absl/functional/function_ref.h"

namespace markval {

// A fixed number of turns to compute, and the queue for them. The waiter of lowest rank goes next,
// and of those the first to come. Thread-safe.
class Turns {
 public:
  explicit Turns(int count) : count_(count) {}

  int held() const { return held_; }

  // Waits for a turn, and returns false with none if `cancelled` says so first. Both functions are
  // asked again every few milliseconds.
  bool Take(absl::FunctionRef<int()> rank, absl::FunctionRef<bool()> cancelled);
  void Give();
  // Whether someone of this rank or lower is waiting.
  bool WantedBy(int rank) const;

 private:
  struct Waiter {
    std::condition_variable woken;
    bool granted = false;
  };

  const int count_;
  mutable std::mutex mutex_;
  std::atomic<int> held_ = 0;  // Written under the mutex.
  std::multimap<int, Waiter*> waiting_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_POOL_TURNS_H_
