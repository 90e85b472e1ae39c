#ifndef MARKVAL_SERVER_POOL_POOL_H_
#define MARKVAL_SERVER_POOL_POOL_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/pool/turns.h"

namespace markval {

// Workers that help with parallel loops and run background tasks, and as many turns to compute.
class Pool {
 public:
  explicit Pool(int workers);
  // Waits for the tasks that have started, and drops the rest.
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  int size() const { return size_; }
  Turns& turns() { return turns_; }

  // Queues a task, which must not throw.
  void Submit(std::function<void()> task);

  // Calls `body` once for each of [0, count), and rethrows its first exception after the calls
  // under way have ended. The caller works too and waits only for chunks that a helper has begun,
  // so loops nest, and a busy pool or machine makes them serial rather than stuck. The jobs that
  // hold turns share the workers equally.
  void For(size_t count, absl::FunctionRef<void(size_t)> body);

 private:
  struct Loop;

  void Work();
  // Returns once `signals_` has changed. Called and returns with `lock` held.
  void Await(std::unique_lock<std::mutex>& lock);

  const int size_;
  Turns turns_{size_};
  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable helper_left_;
  std::atomic<uint64_t> signals_ = 0;  // Counts posts; written under the mutex.
  std::deque<std::function<void()>> tasks_;
  std::vector<Loop*> loops_;  // Those that want more helpers.
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_POOL_POOL_H_
