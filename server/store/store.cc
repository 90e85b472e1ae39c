#include "server/store/store.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "server/store/bytes.h"

namespace markval {
namespace {

using Blob = Database::Blob;
using Row = Database::Row;

constexpr size_t kPieceBytes = 16 << 20;

// Of a row that ends with a checksum and bytes.
absl::StatusOr<std::string_view> Checked(const Row& row) {
  if (row.Integer(1) == Checksum(row.Bytes(2))) return row.Bytes(2);
  return Error(kDamaged, "a checksum does not match");
}

absl::Status WritePiece(Database& database, int64_t blob, int64_t remaining,
                        std::string_view bytes) {
  return database.Run("INSERT INTO pieces VALUES (?, ?, ?, ?)",
                      {blob, remaining, int64_t{Checksum(bytes)}, Blob{bytes}});
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& folder) {
  std::unique_ptr<Store> store(new Store);
  ASSIGN_OR_RETURN(store->folder_, DataFolder::Open(folder));
  RETURN_IF_ERROR(store->Load());
  return store;
}

absl::Status Store::Load() {
  Database& database = folder_->database();
  RETURN_IF_ERROR(database.Query(ResourceRow::Select(kFormatVersion), {}, [&](const Row& row) {
    const ResourceRow read = ResourceRow::Of(row, kFormatVersion);
    rows_[read.key.id] = read;
    return absl::OkStatus();
  }));
  // No new resource may take a number that even a damaged row refers to.
  ASSIGN_OR_RETURN(last_id_, database.Integer(R"(SELECT max(id) FROM (SELECT id FROM resources
      UNION ALL SELECT max(resource) FROM batches) WHERE typeof(id) = 'integer' AND id < 1e18)"));
  ASSIGN_OR_RETURN(last_blob_, database.Integer(R"(SELECT max(blob) FROM (SELECT blob FROM pieces
      UNION ALL SELECT max(definition, state) FROM resources) WHERE blob < 1e18)"));
  // A full disk must not keep the server from starting.
  database.Transact([&] { return DropUnusedBlobs(database, 0, last_blob_); }).IgnoreError();
  return absl::OkStatus();
}

std::string Store::TakeRepairNote() {
  const std::lock_guard lock(mutex_);
  return folder_->TakeRepairNote();
}

std::vector<Store::Key> Store::List() {
  const std::lock_guard lock(mutex_);
  std::vector<Key> keys;
  for (const auto& [id, row] : rows_) keys.push_back(row.key);
  return keys;
}

absl::Status Store::ReadBlob(int64_t blob, std::string& bytes) {
  int64_t remaining = -1;
  RETURN_IF_ERROR(folder_->database().Query(
      "SELECT remaining, checksum, bytes FROM pieces WHERE blob = ? ORDER BY remaining DESC",
      {blob}, [&](const Row& row) -> absl::Status {
        if (remaining >= 0 && row.Integer(0) != remaining - 1)
          return Error(kDamaged, "a piece is missing");
        remaining = row.Integer(0);
        ASSIGN_OR_RETURN(const std::string_view piece, Checked(row));
        if (remaining > 0 && piece.size() != kPieceBytes)
          return Error(kDamaged, "a piece is out of place");
        bytes += piece;
        return absl::OkStatus();
      }));
  return remaining == 0 ? absl::OkStatus() : Error(kDamaged, "a piece is missing");
}

absl::StatusOr<Store::Contents> Store::Read(int64_t id) {
  const std::lock_guard lock(mutex_);
  const ResourceRow& row = rows_.at(id);
  if (!row.intact) return Error(kDamaged, "the checksum of its entry does not match");
  Contents contents{.position = row.position};
  RETURN_IF_ERROR(ReadBlob(row.definition, contents.definition));
  RETURN_IF_ERROR(ReadBlob(row.state, contents.state));
  return contents;
}

absl::Status Store::Replay(int64_t id, absl::FunctionRef<absl::Status(std::string_view)> apply) {
  const std::lock_guard lock(mutex_);
  const int64_t last = rows_.at(id).last;
  int64_t next = rows_.at(id).position + 1;
  const auto missing = [&] { return Error(kDamaged, "batch {} is missing", next); };
  RETURN_IF_ERROR(folder_->database().Query(
      R"(SELECT position, checksum, bytes FROM batches
         WHERE resource = ? AND position BETWEEN ? AND ? ORDER BY position)",
      {id, next, last}, [&](const Row& row) -> absl::Status {
        if (row.Integer(0) != next) return missing();
        ++next;
        ASSIGN_OR_RETURN(const std::string_view bytes, Checked(row));
        return apply(std::string(bytes));  // The copy is aligned.
      }));
  return next > last ? absl::OkStatus() : missing();
}

absl::Status Store::Commit(Change change) {
  Rows changed;
  RETURN_IF_ERROR(folder_->Commit([&](Database& database) {
    changed.clear();
    RETURN_IF_ERROR(change(database, changed));
    for (const auto& [id, row] : changed) RETURN_IF_ERROR(row.Write(database));
    return absl::OkStatus();
  }));
  for (const auto& [id, row] : changed) rows_[id] = row;
  return absl::OkStatus();
}

// A blob is proved unused if no resource refers to it and every resource's row is intact. One that
// is not may have referred to any.
absl::Status Store::DropUnusedBlobs(Database& database, int64_t first, int64_t last) const {
  if (!std::ranges::all_of(std::views::values(rows_), &ResourceRow::intact))
    return absl::OkStatus();
  return database.Run(R"(DELETE FROM pieces WHERE blob BETWEEN ? AND ? AND blob NOT IN (
                           SELECT definition FROM resources NOT INDEXED
                           UNION ALL SELECT state FROM resources NOT INDEXED))",
                      {first, last});
}

absl::Status Store::WithBlobs(std::vector<std::string_view> blobs,
                              absl::FunctionRef<absl::Status(Database&, Rows&, int64_t)> use) {
  std::unique_lock lock(mutex_);
  const int64_t first = last_blob_ + 1;
  const int64_t last = last_blob_ += std::ssize(blobs);
  absl::Status status;
  bool begun = false;
  for (int64_t blob = first; std::string_view & rest : blobs) {
    for (; status.ok() && rest.size() > kPieceBytes; rest.remove_prefix(kPieceBytes)) {
      const auto remaining = static_cast<int64_t>((rest.size() - 1) / kPieceBytes);
      status = folder_->Commit([&](Database& database) {
        return WritePiece(database, blob, remaining, rest.substr(0, kPieceBytes));
      });
      begun |= status.ok();
      lock.unlock();
      usleep(100);
      lock.lock();
    }
    ++blob;
  }
  if (status.ok()) {
    status = Commit([&](Database& database, Rows& changed) {
      for (int64_t blob = first; const std::string_view rest : blobs)
        RETURN_IF_ERROR(WritePiece(database, blob++, 0, rest));
      return use(database, changed, first);
    });
  }
  if (!status.ok() && begun) {  // If this fails too, the next start drops them.
    folder_->Commit([&](Database& database) { return DropUnusedBlobs(database, first, last); })
        .IgnoreError();
  }
  return status;
}

absl::Status Store::Add(std::span<Resource> resources) {
  std::vector<std::string_view> blobs;
  for (const auto& [key, contents] : resources)
    blobs.insert(blobs.end(), {contents.definition, contents.state});
  return WithBlobs(blobs, [&](Database& /*database*/, Rows& changed, int64_t blob) {
    for (auto& [key, contents] : resources) {
      key.id = ++last_id_;
      changed[key.id] = {key, blob, blob + 1, contents.position, contents.position};
      blob += 2;
    }
    return absl::OkStatus();
  });
}

absl::Status Store::Remove(int64_t id) {
  const std::lock_guard lock(mutex_);
  const ResourceRow& row = rows_.at(id);
  RETURN_IF_ERROR(folder_->Commit([&](Database& database) {
    RETURN_IF_ERROR(database.Run("DELETE FROM batches WHERE resource = ?", {id}));
    // A damaged row may point at another's blobs. Its own are found to be unused at the next start.
    if (row.intact) {
      RETURN_IF_ERROR(
          database.Run("DELETE FROM pieces WHERE blob IN (?, ?)", {row.definition, row.state}));
    }
    return database.Run("DELETE FROM resources WHERE id = ?", {id});
  }));
  rows_.erase(id);
  return absl::OkStatus();
}

absl::Status Store::Append(std::span<const Record> records) {
  const std::lock_guard lock(mutex_);
  return Commit([&](Database& database, Rows& changed) {
    for (const auto& [resource, position, bytes] : records) {
      const auto row = rows_.find(resource);
      if (row == rows_.end() || position <= row->second.position) continue;
      changed.try_emplace(resource, row->second).first->second.last = position;
      RETURN_IF_ERROR(database.Run("INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?)",
                                   {resource, position, int64_t{Checksum(bytes)}, Blob{bytes}}));
    }
    return absl::OkStatus();
  });
}

absl::Status Store::SetState(int64_t id, std::string_view state, int64_t position) {
  return WithBlobs({state}, [&](Database& database, Rows& changed, int64_t blob) {
    int64_t unused = blob;
    if (const auto old = rows_.find(id); old != rows_.end() && old->second.position < position) {
      ResourceRow& row = changed[id] = old->second;
      unused = std::exchange(row.state, blob);
      row.position = position;
      row.last = std::max(row.last, position);
      RETURN_IF_ERROR(
          database.Run("DELETE FROM batches WHERE resource = ? AND position <= ?", {id, position}));
    }
    return database.Run("DELETE FROM pieces WHERE blob = ?", {unused});
  });
}

}  // namespace markval
