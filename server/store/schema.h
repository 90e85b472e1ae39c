#ifndef MARKVAL_SERVER_STORE_SCHEMA_H_
#define MARKVAL_SERVER_STORE_SCHEMA_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "server/store/database.h"

// The tables of the stored format, which docs/storage.md describes.
namespace markval {

// Who a resource is.
struct ResourceKey {
  std::string workspace;
  std::string kind;
  std::string name;
  std::string request;  // The id of the call that created it.
  int64_t id = 0;
};

// A row of the table `resources`.
struct ResourceRow {
  // The start of a query whose rows `Of` reads, in a store of this format.
  static std::string Select(int64_t format);
  // Format 1 has no checksum, so its rows are taken as intact.
  static ResourceRow Of(const Database::Row& row, int64_t format);

  // Inserts the row or updates the one with its id. A row that is not intact stays so.
  absl::Status Write(Database& database) const;

  ResourceKey key;
  int64_t definition = 0;  // A blob.
  int64_t state = 0;       // Another.
  int64_t position = 0;    // The last batch that the state covers.
  int64_t last = 0;        // The last batch that was committed.
  bool intact = true;      // Whether the row's checksum matches it.
};

// Returns a store's format, or 0 for an empty file, and writes nothing. Refuses a file that is not
// a store, or that has a newer format.
absl::StatusOr<int64_t> FormatOf(Database& database);

// Does the same and sets up the connection. An empty file becomes an empty store.
absl::StatusOr<int64_t> PrepareStore(Database& database);

// Brings a store of format 1 to format 2, in one transaction.
absl::Status UpgradeFromFormat1(Database& database);

// Sets each resource's `last` from the batches that are there, which is all that format 1 tells.
absl::Status NoteLastBatches(Database& database, int64_t format);

}  // namespace markval

#endif  // MARKVAL_SERVER_STORE_SCHEMA_H_
