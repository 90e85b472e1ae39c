#include "server/store/data_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <system_error>

#include "server/store/bytes.h"
#include "server/store/salvage.h"
#include "server/store/schema.h"

namespace markval {
namespace {

namespace fs = std::filesystem;

constexpr char kLogSuffix[] = "-wal";
constexpr char kCommitsSuffix[] = "-commits";

// The count twice over, so that damage to this file is not taken for lost commits.
using CommitCount = std::array<int64_t, 2>;

absl::Status Cannot(const char* verb, const std::string& path) {
  return Error(kStorageFailed, "cannot {} {}: {}", verb, path,
               std::generic_category().message(errno));
}

int OpenPrivate(const std::string& path) {
  return open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

absl::StatusOr<std::unique_ptr<Database>> OpenDatabase(const std::string& path) {
  const int file = OpenPrivate(path);  // SQLite gives its other files the permissions of this one.
  if (file < 0) return Cannot("open", path);
  close(file);
  return Database::Open(path);
}

bool HasBytes(const std::string& path) {
  struct stat about{};
  return stat(path.c_str(), &about) == 0 && about.st_size > 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataFolder>> DataFolder::Open(const std::string& folder) {
  std::error_code ignored;
  if (fs::create_directories(folder, ignored)) chmod(folder.c_str(), 0700);
  std::unique_ptr<DataFolder> opened(new DataFolder(fs::absolute(folder) / "markval.db"));
  opened->folder_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (opened->folder_ < 0) return Cannot("open", folder);
  if (flock(opened->folder_, LOCK_EX | LOCK_NB) != 0)
    return Error(kStorageFailed, "another server is using {}", folder);
  ASSIGN_OR_RETURN(opened->database_, OpenDatabase(opened->path_));
  fsync(opened->folder_);
  if (const absl::Status status = opened->Load(); !status.ok()) {
    if (opened->database_) opened->database_->LeaveUntouched();
    return Prefixed(opened->path_.string(), status);
  }
  return opened;
}

DataFolder::~DataFolder() {
  database_.reset();
  if (commits_file_ >= 0 && !HasBytes(PathWith(kLogSuffix)))
    unlink(PathWith(kCommitsSuffix).c_str());
  close(commits_file_);
  close(folder_);
}

absl::Status DataFolder::Load() {
  const bool crashed = HasBytes(PathWith(kLogSuffix));
  RETURN_IF_ERROR(FormatOf(*database_).status());
  const auto commits = database_->Integer("SELECT count FROM commits");
  if (crashed) RETURN_IF_ERROR(CheckNoCommitIsLost(commits.value_or(0)));
  ASSIGN_OR_RETURN(const int64_t format, PrepareStore(*database_));
  commits_file_ = OpenPrivate(PathWith(kCommitsSuffix));
  if (commits_file_ < 0) return Cannot("open", PathWith(kCommitsSuffix));
  NoteCommits(commits.value_or(0));
  const absl::Status structure = CheckStructure(*database_);
  if (absl::IsDataLoss(structure)) return Rebuild(format, structure);
  RETURN_IF_ERROR(structure);
  return format == 1 ? UpgradeFromFormat1(*database_) : absl::OkStatus();
}

absl::Status DataFolder::CheckNoCommitIsLost(int64_t commits) const {
  CommitCount noted{};
  std::ifstream(PathWith(kCommitsSuffix)).read(reinterpret_cast<char*>(&noted), sizeof noted);
  if (noted[0] != noted[1] || noted[0] <= commits) return absl::OkStatus();
  return Error(kDamaged,
               "its write-ahead log is damaged, and the last {} commits cannot be read; restore a "
               "backup to a new folder or, to go on without those commits, delete {}",
               noted[0] - commits, PathWith(kCommitsSuffix));
}

void DataFolder::NoteCommits(int64_t commits) const {
  const CommitCount count = {commits, commits};
  // A count that falls behind only weakens the check, so it needs neither a sync nor success.
  std::ignore = pwrite(commits_file_, &count, sizeof count, 0);
}

absl::Status DataFolder::Commit(absl::FunctionRef<absl::Status(Database&)> work) {
  int64_t commits = 0;
  const auto attempt = [&]() -> absl::Status {
    if (!database_) {  // A rebuild failed half way.
      ASSIGN_OR_RETURN(database_, Database::Open(path_));
      RETURN_IF_ERROR(PrepareStore(*database_).status());
    }
    return database_->Transact([&]() -> absl::Status {
      ASSIGN_OR_RETURN(commits,
                       database_->Integer("UPDATE commits SET count = count + 1 RETURNING count"));
      return work(*database_);
    });
  };
  absl::Status status = attempt();
  if (absl::IsDataLoss(status)) {
    RETURN_IF_ERROR(Rebuild(kFormatVersion, status));
    status = attempt();
  }
  if (status.ok()) NoteCommits(commits);
  return status;
}

absl::Status DataFolder::Rebuild(int64_t format, const absl::Status& damage) {
  const std::string cause(damage.message());
  const std::string draft = PathWith(".rebuilt");
  const auto remove_draft = [&] {
    for (const char* suffix : {"", kLogSuffix}) unlink((draft + suffix).c_str());
  };
  std::string kept;
  const auto replace = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(auto fresh, OpenDatabase(draft));
    RETURN_IF_ERROR(PrepareStore(*fresh).status());
    RETURN_IF_ERROR(Salvage(*database_, format, *fresh));
    // Closing moves each log into its database. One that is left must not meet the other's.
    fresh.reset();
    database_.reset();
    if (HasBytes(draft + kLogSuffix) || HasBytes(PathWith(kLogSuffix)))
      return Error(kStorageFailed, "the disk is full or failing");
    for (int number = 1; kept.empty() || HasBytes(kept); ++number)
      kept = fmt::format("{}.damaged-{}", path_.string(), number);
    if (link(path_.c_str(), kept.c_str()) != 0) return Cannot("write", kept);
    NoteCommits(0);
    fsync(commits_file_);
    if (rename(draft.c_str(), path_.c_str()) != 0 || fsync(folder_) != 0)
      return Cannot("replace", path_);
    ASSIGN_OR_RETURN(database_, Database::Open(path_));
    return PrepareStore(*database_).status();
  };
  remove_draft();
  if (const absl::Status status = replace(); !status.ok()) {
    remove_draft();
    return Error(kStorageFailed, "the store is damaged ({}), and could not be rebuilt: {}", cause,
                 std::string(status.message()));
  }
  repair_note_ = fmt::format(
      "the store was damaged ({}), and has been rebuilt; the damaged file is kept as {}", cause,
      kept);
  return absl::OkStatus();
}

}  // namespace markval
