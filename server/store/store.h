#ifndef MARKVAL_SERVER_STORE_STORE_H_
#define MARKVAL_SERVER_STORE_STORE_H_

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "server/store/data_folder.h"
#include "server/store/schema.h"

namespace markval {

// The named resources of a data folder, which it locks. Thread-safe. A call that succeeds is on the
// disk, and one that fails changes nothing.
//
// A resource is a definition that never changes and, for a session, a state and the numbered
// batches that came after it. Reading one gives all that was committed of it, or kDamaged.
class Store {
 public:
  using Key = ResourceKey;
  struct Contents {
    std::string definition;
    std::string state;
    int64_t position = 0;  // The last batch that the state covers.
  };
  struct Resource {
    Key key;
    Contents contents;
  };
  struct Record {
    int64_t resource;
    int64_t position;
    std::string bytes;
  };

  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& folder);

  std::vector<Key> List();
  absl::StatusOr<Contents> Read(int64_t id);
  // Passes on each batch after the state, in order.
  absl::Status Replay(int64_t id, absl::FunctionRef<absl::Status(std::string_view)> apply);

  // Adds all of the resources in one transaction, and fills in their ids.
  absl::Status Add(std::span<Resource> resources);
  absl::Status Remove(int64_t id);
  // Each of these passes over a resource that has been removed.
  absl::Status Append(std::span<const Record> records);
  // Drops the batches that the state covers, unless a later state is there already.
  absl::Status SetState(int64_t id, std::string_view state, int64_t position);

  // Says what damage was repaired since the last call; empty if none was.
  std::string TakeRepairNote();

 private:
  using Rows = std::map<int64_t, ResourceRow>;
  // Changes the store, and puts the rows of `resources` that are to be written in its last
  // argument.
  using Change = absl::FunctionRef<absl::Status(Database&, Rows&)>;

  Store() = default;
  absl::Status Load();
  // These need `mutex_` to be held.
  absl::Status Commit(Change change);
  absl::Status ReadBlob(int64_t blob, std::string& bytes);
  absl::Status DropUnusedBlobs(Database& database, int64_t first, int64_t last) const;

  // Writes blobs in pieces, letting other calls in between. Their last pieces are committed with
  // `use`, which gets the first blob's number.
  absl::Status WithBlobs(std::vector<std::string_view> blobs,
                         absl::FunctionRef<absl::Status(Database&, Rows&, int64_t first)> use);

  std::mutex mutex_;
  std::unique_ptr<DataFolder> folder_;
  Rows rows_;  // As committed.
  int64_t last_id_ = 0;
  int64_t last_blob_ = 0;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_STORE_STORE_H_
