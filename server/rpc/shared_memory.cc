#include "server/rpc/shared_memory.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <climits>

#include "server/core/base/error.h"

namespace markval {

SharedMemory::~SharedMemory() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

absl::Status SharedMemory::Map(int file) {
  struct stat facts = {};
  void* const start =
      fstat(file, &facts) != 0 || facts.st_size > INT_MAX
          ? MAP_FAILED
          : mmap(nullptr, facts.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (start == MAP_FAILED)
    return Error(kBadOption, "--shared-memory {} is not an open, writable file under 2 GB", file);
  bytes_ = {static_cast<char*>(start), static_cast<size_t>(facts.st_size)};
  return absl::OkStatus();
}

absl::Status SharedMemory::Take(const v1::SharedRequest& place,
                                google::protobuf::Message& request) const {
  uint64_t ticket = place.ticket();
  const uint64_t offset = place.offset();
  if (offset % sizeof ticket != 0 || std::max(offset, place.size()) > bytes_.size() ||
      offset + sizeof ticket + place.size() > bytes_.size()) {
    return Error(kBadOption, "shared must lie within the server's shared memory, of {} bytes",
                 bytes_.size());
  }
  const bool parsed =
      request.ParseFromArray(&bytes_[offset] + sizeof ticket, static_cast<int>(place.size()));
  const std::atomic_ref written(*reinterpret_cast<uint64_t*>(&bytes_[offset]));
  if (ticket == 0 || !written.compare_exchange_strong(ticket, 0))
    return Error(kBadOption, "the shared request has another ticket");
  return parsed ? absl::OkStatus() : Error(kBadOption, "the shared request does not parse");
}

}  // namespace markval
