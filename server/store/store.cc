#include "server/store/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "server/store/bytes.h"

namespace markval {
namespace {

using Blob = Database::Blob;
using Row = Database::Row;

constexpr int64_t kApplication = 0x6D6B766C;
constexpr size_t kPieceBytes = 16 << 20;

constexpr std::array kSchema = {
    "CREATE TABLE resources (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace TEXT NOT NULL, kind "
    "TEXT NOT NULL, "
    "name TEXT NOT NULL, request TEXT NOT NULL, definition INTEGER NOT NULL, state INTEGER NOT "
    "NULL, "
    "position INTEGER NOT NULL, UNIQUE (workspace, kind, name))",
    "CREATE INDEX definitions ON resources (definition)",
    "CREATE INDEX states ON resources (state)",
    "CREATE TABLE pieces (blob INTEGER, remaining INTEGER, checksum INTEGER, bytes BLOB, PRIMARY "
    "KEY (blob, remaining))",
    "CREATE TABLE batches (resource INTEGER, position INTEGER, checksum INTEGER, bytes BLOB, "
    "PRIMARY KEY (resource, position))",
    "PRAGMA application_id = 0x6D6B766C",
    "PRAGMA user_version = 1"};
static_assert(kFormatVersion == 1);

// Of a row that ends with a checksum and bytes.
absl::StatusOr<std::string_view> Checked(const Row& row) {
  if (row.Integer(1) == Checksum(row.Bytes(2))) return row.Bytes(2);
  return Error(kDamaged, "a checksum does not match");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& folder) {
  namespace fs = std::filesystem;
  const fs::path path = fs::absolute(folder) / "markval.db";
  std::error_code ignored;
  if (fs::create_directories(folder, ignored)) chmod(folder.c_str(), 0700);
  std::unique_ptr<Store> store(new Store);
  store->lock_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (store->lock_ >= 0 && flock(store->lock_, LOCK_EX | LOCK_NB) != 0)
    return Error(kStorageFailed, "another server is using {}", folder);
  // SQLite gives its other files the permissions of this one.
  const int file = store->lock_ < 0 ? -1 : open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0)
    return Error(kStorageFailed, "cannot open {}: {}", path.string(),
                 std::generic_category().message(errno));
  close(file);
  fsync(store->lock_);
  ASSIGN_OR_RETURN(store->database_, Database::Open(path));
  if (const absl::Status status = store->Prepare(); !status.ok()) {
    store->database_->LeaveUntouched();
    return Prefixed(path.string(), status);
  }
  return store;
}

Store::~Store() {
  database_.reset();
  close(lock_);
}

absl::Status Store::Prepare() {
  Database& db = *database_;
  RETURN_IF_ERROR(db.Run("PRAGMA locking_mode = EXCLUSIVE"));
  ASSIGN_OR_RETURN(const int64_t application, db.Integer("PRAGMA application_id"));
  ASSIGN_OR_RETURN(const int64_t version, db.Integer("PRAGMA user_version"));
  ASSIGN_OR_RETURN(const int64_t tables, db.Integer("SELECT count(*) FROM sqlite_schema"));
  if (tables > 0 && application != kApplication)
    return Error(kDamaged, "it is not a markval store");
  if (version > kFormatVersion)
    return Error(kStorageFailed, "it has format {}, from a newer markval; this one reads up to {}",
                 version, kFormatVersion);
  for (const char* setting :
       {"PRAGMA page_size = 16384", "PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL",
        "PRAGMA secure_delete = OFF", "PRAGMA journal_size_limit = 134217728"}) {
    RETURN_IF_ERROR(db.Run(setting));
  }
  if (tables == 0) {
    RETURN_IF_ERROR(db.Transact([&] {
      for (const char* statement : kSchema) RETURN_IF_ERROR(db.Run(statement));
      return absl::OkStatus();
    }));
  }
  ASSIGN_OR_RETURN(last_blob_, db.Integer("SELECT max(blob) FROM (SELECT blob FROM pieces UNION "
                                          "ALL SELECT max(definition, state) FROM resources)"));
  DropUnusedBlobs(0, last_blob_)
      .IgnoreError();  // A full disk must not keep the server from starting.
  ASSIGN_OR_RETURN(const std::vector<Key> keys, List());
  for (const Key& key : keys) ids_.insert(key.id);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Store::Key>> Store::List() {
  const std::lock_guard lock(mutex_);
  std::vector<Key> keys;
  RETURN_IF_ERROR(database_->Query(
      "SELECT workspace, kind, name, request, id FROM resources", {}, [&](const Row& row) {
        const auto text = [&](int column) { return std::string(row.Bytes(column)); };
        keys.push_back({text(0), text(1), text(2), text(3), row.Integer(4)});
        return absl::OkStatus();
      }));
  return keys;
}

absl::Status Store::ReadBlob(int64_t blob, std::string& bytes) {
  int64_t remaining = -1;
  RETURN_IF_ERROR(database_->Query(
      "SELECT remaining, checksum, bytes FROM pieces WHERE blob = ? ORDER BY remaining DESC",
      {blob}, [&](const Row& row) -> absl::Status {
        if (remaining >= 0 && row.Integer(0) != remaining - 1)
          return Error(kDamaged, "a piece is missing");
        remaining = row.Integer(0);
        ASSIGN_OR_RETURN(const std::string_view piece, Checked(row));
        bytes += piece;
        return absl::OkStatus();
      }));
  return remaining == 0 ? absl::OkStatus() : Error(kDamaged, "a piece is missing");
}

absl::StatusOr<Store::Contents> Store::Read(int64_t id) {
  const std::lock_guard lock(mutex_);
  Contents contents;
  RETURN_IF_ERROR(database_->Query("SELECT definition, state, position FROM resources WHERE id = ?",
                                   {id}, [&](const Row& row) {
                                     contents.position = row.Integer(2);
                                     RETURN_IF_ERROR(ReadBlob(row.Integer(0), contents.definition));
                                     return ReadBlob(row.Integer(1), contents.state);
                                   }));
  return contents;
}

absl::Status Store::Replay(int64_t id, int64_t position,
                           absl::FunctionRef<absl::Status(std::string_view)> apply) {
  const std::lock_guard lock(mutex_);
  return database_->Query(
      "SELECT position, checksum, bytes FROM batches WHERE resource = ? AND position > ? ORDER BY "
      "position",
      {id, position}, [&](const Row& row) -> absl::Status {
        if (row.Integer(0) != ++position) return Error(kDamaged, "batch {} is missing", position);
        ASSIGN_OR_RETURN(const std::string_view bytes, Checked(row));
        return apply(std::string(bytes));  // The copy is aligned.
      });
}

absl::Status Store::DropUnusedBlobs(int64_t first, int64_t last) {
  return database_->Run(
      "DELETE FROM pieces WHERE blob BETWEEN ? AND ? AND NOT EXISTS (SELECT 1 FROM resources WHERE "
      "definition = blob OR state = blob)",
      {first, last});
}

absl::Status Store::WithBlobs(std::initializer_list<std::string_view> blobs,
                              absl::FunctionRef<absl::Status(int64_t first)> use) {
  std::unique_lock lock(mutex_);
  const int64_t first = std::exchange(last_blob_, last_blob_ + std::ssize(blobs)) + 1;
  const auto write = [&](int64_t blob, std::string_view bytes, int64_t remaining) {
    return database_->Run("INSERT INTO pieces VALUES (?, ?, ?, ?)",
                          {blob, remaining, int64_t{Checksum(bytes)}, Blob{bytes}});
  };
  absl::Status status;
  std::vector<std::string_view> rests = blobs;  // The last pieces go in with their use.
  for (int64_t blob = first; std::string_view & rest : rests) {
    for (; status.ok() && rest.size() > kPieceBytes; rest.remove_prefix(kPieceBytes)) {
      status = write(blob, rest.substr(0, kPieceBytes),
                     static_cast<int64_t>((rest.size() - 1) / kPieceBytes));
      lock.unlock();
      usleep(100);
      lock.lock();
    }
    ++blob;
  }
  if (status.ok()) {
    status = database_->Transact([&] {
      for (int64_t blob = first; const std::string_view rest : rests)
        RETURN_IF_ERROR(write(blob++, rest, 0));
      return use(first);
    });
  }
  DropUnusedBlobs(first, first + std::ssize(blobs) - 1).IgnoreError();
  return status;
}

absl::StatusOr<int64_t> Store::Add(const Key& key, const Contents& contents) {
  int64_t id = 0;
  RETURN_IF_ERROR(
      WithBlobs({contents.definition, contents.state}, [&](int64_t first) -> absl::Status {
        ASSIGN_OR_RETURN(
            id, database_->Integer(
                    "INSERT INTO resources VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                    {key.workspace, key.kind, key.name, key.request, first, first + 1,
                     contents.position}));
        return absl::OkStatus();
      }));
  const std::lock_guard lock(mutex_);
  ids_.insert(id);
  return id;
}

absl::Status Store::Remove(int64_t id) {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(database_->Transact([&] {
    RETURN_IF_ERROR(database_->Run("DELETE FROM batches WHERE resource = ?", {id}));
    RETURN_IF_ERROR(
        database_->Run("DELETE FROM pieces WHERE blob IN (SELECT definition FROM resources WHERE "
                       "id = ?1 UNION SELECT state FROM resources WHERE id = ?1)",
                       {id}));
    return database_->Run("DELETE FROM resources WHERE id = ?", {id});
  }));
  ids_.erase(id);
  return absl::OkStatus();
}

absl::Status Store::Append(std::span<const Record> records) {
  const std::lock_guard lock(mutex_);
  return database_->Transact([&] {
    for (const auto& [resource, position, bytes] : records) {
      if (!ids_.contains(resource)) continue;
      // A commit that was reported to have failed may yet have reached the disk.
      RETURN_IF_ERROR(database_->Run("INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?)",
                                     {resource, position, int64_t{Checksum(bytes)}, Blob{bytes}}));
    }
    return absl::OkStatus();
  });
}

absl::Status Store::SetState(int64_t id, std::string_view state, int64_t position) {
  return WithBlobs({state}, [&](int64_t blob) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t old,
                     database_->Integer("SELECT state FROM resources WHERE id = ? AND position < ?",
                                        {id, position}));
    if (old == 0) return absl::OkStatus();
    RETURN_IF_ERROR(database_->Run("UPDATE resources SET state = ?, position = ? WHERE id = ?",
                                   {blob, position, id}));
    RETURN_IF_ERROR(
        database_->Run("DELETE FROM batches WHERE resource = ? AND position <= ?", {id, position}));
    return DropUnusedBlobs(old, old);
  });
}

}  // namespace markval
