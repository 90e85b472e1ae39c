#include "server/core/array.h"

#include <sys/mman.h>

#include <new>

namespace markval {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

bool IsLarge(size_t bytes) { return bytes >= kHugePage / 2; }
size_t WholePages(size_t bytes) { return (bytes + kHugePage - 1) / kHugePage * kHugePage; }

}  // namespace

void* AllocateBulk(size_t bytes) {
  if (!IsLarge(bytes)) return ::operator new(bytes);
  void* block = ::operator new(WholePages(bytes), std::align_val_t{kHugePage});
  madvise(block, WholePages(bytes), MADV_HUGEPAGE);
  return block;
}

void FreeBulk(void* block, size_t bytes) {
  if (IsLarge(bytes)) {
    ::operator delete(block, std::align_val_t{kHugePage});
  } else {
    ::operator delete(block);
  }
}

}  // namespace markval
