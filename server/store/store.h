#ifndef MARKVAL_SERVER_STORE_STORE_H_
#define MARKVAL_SERVER_STORE_STORE_H_

#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "server/store/database.h"

namespace markval {

// The named resources of a data folder, which it locks. Thread-safe. A call that succeeds is on the
// disk, and one that fails changes nothing.
//
// A resource is a definition that never changes and, for a session, a state and the numbered
// batches that came after it.
class Store {
 public:
  struct Key {
    std::string workspace;
    std::string kind;
    std::string name;
    std::string request;  // The id of the call that created it.
    int64_t id = 0;
  };
  struct Contents {
    std::string definition;
    std::string state;
    int64_t position = 0;  // The last batch that the state covers.
  };
  struct Record {
    int64_t resource;
    int64_t position;
    std::string bytes;
  };

  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& folder);
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  absl::StatusOr<std::vector<Key>> List();
  absl::StatusOr<Contents> Read(int64_t id);
  // Passes on each batch after `position`, in order.
  absl::Status Replay(int64_t id, int64_t position,
                      absl::FunctionRef<absl::Status(std::string_view)> apply);

  // Returns the new id.
  absl::StatusOr<int64_t> Add(const Key& key, const Contents& contents);
  absl::Status Remove(int64_t id);
  // Each of these passes over a resource that has been removed.
  absl::Status Append(std::span<const Record> records);
  // Drops the batches that the state covers, unless a later state is there already.
  absl::Status SetState(int64_t id, std::string_view state, int64_t position);

 private:
  Store() = default;
  absl::Status Prepare();
  // Writes blobs in pieces, letting other calls in between, and then has `use` refer to them.
  absl::Status WithBlobs(std::initializer_list<std::string_view> blobs,
                         absl::FunctionRef<absl::Status(int64_t first)> use);
  absl::Status ReadBlob(int64_t blob, std::string& bytes);
  absl::Status DropUnusedBlobs(int64_t first, int64_t last);

  int lock_ = -1;
  std::mutex mutex_;
  std::unique_ptr<Database> database_;
  std::set<int64_t> ids_;
  int64_t last_blob_ = 0;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_STORE_STORE_H_
