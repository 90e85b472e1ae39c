#ifndef MARKVAL_SERVER_CORE_BASE_DISK_FILE_H_
#define MARKVAL_SERVER_CORE_BASE_DISK_FILE_H_

#include <filesystem>
#include <memory>
#include <string_view>

#include "server/core/base/error.h"

namespace markval::inline base {

// Bytes that are too many to hold in memory. They are first appended, and then read.
class DiskFile {
 public:
  // A private file with no name, which goes when this does.
  static absl::StatusOr<std::unique_ptr<DiskFile>> Create(const std::filesystem::path& folder);
  // A private file with a name, which is made if it `is_new`.
  static absl::StatusOr<std::unique_ptr<DiskFile>> Open(const std::filesystem::path& path,
                                                        bool is_new);
  ~DiskFile();
  DiskFile(const DiskFile&) = delete;
  DiskFile& operator=(const DiskFile&) = delete;

  size_t size() const { return size_; }
  absl::Status Append(std::string_view bytes);
  // Returns once all is on the disk.
  absl::Status Sync() const;

  // All the bytes, which last as long as this does. They take memory only as they are read.
  absl::StatusOr<std::string_view> Map();
  // Gives that memory back. The bytes can still be read.
  void Release() const;

 private:
  static absl::StatusOr<std::unique_ptr<DiskFile>> Of(int file);
  DiskFile(int file, size_t size) : file_(file), size_(size) {}

  const int file_;
  size_t size_;
  char* mapped_ = nullptr;
};

}  // namespace markval::inline base

#endif  // MARKVAL_SERVER_CORE_BASE_DISK_FILE_H_
