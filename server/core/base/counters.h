#ifndef MARKVAL_SERVER_CORE_BASE_COUNTERS_H_
#define MARKVAL_SERVER_CORE_BASE_COUNTERS_H_

#include <atomic>
#include <cstdint>

namespace markval::inline base {

// What this process has done and is doing, for its metrics.
struct Counters {
  std::atomic<int64_t> transitions;
  std::atomic<int64_t> commits;
  std::atomic<int64_t> failed_commits;
  std::atomic<double> commit_seconds;
  std::atomic<int64_t> uncommitted_bytes;
  std::atomic<int64_t> queued_solves;
  std::atomic<int64_t> running_solves;
};

inline Counters& counters() {
  static Counters all;
  return all;
}

// Adds one to a counter for as long as it lasts.
class Counted {
 public:
  explicit Counted(std::atomic<int64_t>& counter) : counter_(counter) { ++counter_; }
  ~Counted() { --counter_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

 private:
  std::atomic<int64_t>& counter_;
};

}  // namespace markval::inline base

#endif  // MARKVAL_SERVER_CORE_BASE_COUNTERS_H_
