#ifndef MARKVAL_SERVER_STORE_JOURNAL_H_
#define MARKVAL_SERVER_STORE_JOURNAL_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <thread>

#include "server/store/store.h"

namespace markval {

// Commits the batches of all sessions in groups, on a thread of its own. Thread-safe. A group that
// fails is tried again until it succeeds, and meanwhile no batch is admitted.
class Journal {
 public:
  using Cancel = std::function<bool()>;

  explicit Journal(Store& store);

  Store& store() const { return store_; }

  // Waits until there is room for another batch.
  absl::Status Admit(const Cancel& cancelled);
  // Returns a ticket, which is greater than any before.
  uint64_t Append(Store::Record record);
  bool Safe(uint64_t ticket) const { return ticket <= committed_; }
  absl::Status Await(uint64_t ticket, const Cancel& cancelled);

 private:
  void Commit(const std::stop_token& stop);
  absl::Status Wait(const std::function<bool()>& done, const Cancel& cancelled);

  Store& store_;
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::condition_variable finished_;
  std::vector<Store::Record> waiting_;
  size_t bytes_ = 0;  // Of those, and of the group being committed.
  uint64_t appended_ = 0;
  uint64_t awaited_ = 0;
  std::atomic<uint64_t> committed_ = 0;
  absl::Status failure_;
  std::jthread thread_;  // It commits what is left before it ends.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_STORE_JOURNAL_H_
