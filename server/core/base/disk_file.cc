#include "server/core/base/disk_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

namespace markval::inline base {
namespace {

absl::Status Cannot(std::string_view verb) {
  return Error(kStorageFailed, "the server cannot {} its copy of the upload: {}", verb,
               std::generic_category().message(errno));
}

}  // namespace

absl::StatusOr<std::unique_ptr<DiskFile>> DiskFile::Of(int file) {
  if (file < 0) return Cannot("open");
  return std::unique_ptr<DiskFile>(new DiskFile(file, lseek(file, 0, SEEK_END)));
}

absl::StatusOr<std::unique_ptr<DiskFile>> DiskFile::Create(const std::filesystem::path& folder) {
  std::string path = folder / "markval-XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  if (file >= 0) unlink(path.c_str());
  return Of(file);
}

absl::StatusOr<std::unique_ptr<DiskFile>> DiskFile::Open(const std::filesystem::path& path,
                                                         bool is_new) {
  return Of(open(path.c_str(), O_CLOEXEC | (is_new ? O_RDWR | O_CREAT | O_EXCL : O_RDONLY), 0600));
}

DiskFile::~DiskFile() {
  if (mapped_ != nullptr) munmap(mapped_, size_);
  close(file_);
}

absl::Status DiskFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file_, bytes.data(), bytes.size());
    if (written < 0) return Cannot("write");
    size_ += written;
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status DiskFile::Sync() const {
  return fsync(file_) == 0 ? absl::OkStatus() : Cannot("write");
}

absl::StatusOr<std::string_view> DiskFile::Map() {
  if (mapped_ == nullptr && size_ > 0) {
    void* const start = mmap(nullptr, size_, PROT_READ, MAP_SHARED, file_, 0);
    if (start == MAP_FAILED) return Cannot("read");
    mapped_ = static_cast<char*>(start);
  }
  return std::string_view(mapped_, size_);
}

void DiskFile::Release() const {
  if (mapped_ != nullptr) madvise(mapped_, size_, MADV_DONTNEED);
}

}  // namespace markval::inline base
