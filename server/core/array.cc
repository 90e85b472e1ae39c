#include "server/core/array.h"

#include <sys/mman.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <new>

namespace markval {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

bool IsLarge(size_t bytes) { return bytes >= kHugePage / 2; }
size_t WholePages(size_t bytes) { return (bytes + kHugePage - 1) / kHugePage * kHugePage; }

// Freed blocks, by size. Memory fresh from the system costs more to touch than most passes over it.
struct Spares {
  // Returns blocks to the system, smallest first, until they add up to `bytes`.
  void Release(size_t bytes) {
    for (size_t released = 0; released < bytes && !blocks.empty();) {
      const auto spare = blocks.extract(blocks.begin());
      madvise(spare.mapped(), spare.key(), MADV_DONTNEED);
      ::operator delete(spare.mapped(), std::align_val_t{kHugePage});
      released += spare.key();
    }
  }

  std::mutex mutex;
  std::multimap<size_t, void*> blocks;
};

Spares& TheSpares() {
  static auto* const spares = new Spares;  // Threads may free blocks as the program exits.
  return *spares;
}

}  // namespace

void* AllocateBulk(size_t bytes) {
  if (!IsLarge(bytes)) return ::operator new(bytes);
  const size_t size = WholePages(bytes);
  Spares& spares = TheSpares();
  const std::lock_guard lock(spares.mutex);
  if (const auto spare = spares.blocks.extract(size)) return spare.mapped();
  spares.Release(size);  // So that keeping spares does not raise the peak.
  void* block = ::operator new(size, std::align_val_t{kHugePage});
  madvise(block, size, MADV_HUGEPAGE);
  return block;
}

void FreeBulk(void* block, size_t bytes) {
  if (!IsLarge(bytes)) return ::operator delete(block);
  const std::lock_guard lock(TheSpares().mutex);
  TheSpares().blocks.emplace(WholePages(bytes), block);
}

void ReleaseSpareBulk() {
  const std::lock_guard lock(TheSpares().mutex);
  TheSpares().Release(SIZE_MAX);
}

}  // namespace markval
