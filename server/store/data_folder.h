#ifndef MARKVAL_SERVER_STORE_DATA_FOLDER_H_
#define MARKVAL_SERVER_STORE_DATA_FOLDER_H_

#include <filesystem>
#include <memory>
#include <string>

#include "server/store/database.h"

namespace markval {

// The files of a store: its database, which it locks, checks and if need be rebuilds, and a count
// of its commits. Not thread-safe.
class DataFolder {
 public:
  // The database then has a sound structure and the current format.
  static absl::StatusOr<std::unique_ptr<DataFolder>> Open(const std::string& folder);
  ~DataFolder();
  DataFolder(const DataFolder&) = delete;
  DataFolder& operator=(const DataFolder&) = delete;

  // It lasts until the next commit.
  Database& database() const { return *database_; }

  // Commits what `work` does, or none of it. If it meets a damaged page, the database is rebuilt
  // and `work` runs again.
  absl::Status Commit(absl::FunctionRef<absl::Status(Database&)> work);

  // Says what was rebuilt since the last call; empty if nothing was.
  std::string TakeRepairNote() { return std::exchange(repair_note_, ""); }

 private:
  explicit DataFolder(std::filesystem::path path) : path_(std::move(path)) {}

  absl::Status Load();
  // SQLite takes a damaged frame of its write-ahead log for the end of that log, and says nothing.
  // So the number of commits is also kept in a file of its own, which is never ahead of the disk.
  absl::Status CheckNoCommitIsLost(int64_t commits) const;
  void NoteCommits(int64_t commits) const;
  // Replaces the database with what can be salvaged of it, and keeps the damaged file.
  absl::Status Rebuild(int64_t format, const absl::Status& damage);
  std::string PathWith(const char* suffix) const { return path_.string() + suffix; }

  const std::filesystem::path path_;  // Of the database.
  int folder_ = -1;                   // An open file, which holds the lock.
  int commits_file_ = -1;
  std::unique_ptr<Database> database_;
  std::string repair_note_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_STORE_DATA_FOLDER_H_
