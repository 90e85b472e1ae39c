#include "server/core/base/array.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <new>

#include "server/core/base/compiler.h"

namespace markval::inline base {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kUnit = size_t{1} << 15;  // Large blocks come in multiples of this.
// Regions grow with what is in use, between these sizes, so that freed blocks can join up again.
constexpr size_t kLeastRegion = size_t{64} << 20;
constexpr size_t kMostAhead = size_t{1} << 30;

#ifdef MARKVAL_SANITIZED
constexpr size_t kLarge = SIZE_MAX;  // The sanitizers must see every block.
#else
constexpr size_t kLarge = 4 * kUnit;
#endif

// Cuts blocks from regions of huge pages. malloc would take small pages, and hand them back as they
// are freed; touching them afresh costs more than most passes that a solve makes over them.
class Heap {
 public:
  char* Take(size_t size) {
    const std::lock_guard lock(mutex_);
    auto best = free_.end();
    for (auto range = free_.begin(); range != free_.end(); ++range) {
      if (range->second >= size && (best == free_.end() || range->second < best->second))
        best = range;
    }
    if (best == free_.end()) best = Grow(size);
    const auto [block, length] = *best;
    free_.erase(best);
    in_use_ += size;
    if (length > size) free_.emplace(block + size, length - size);
    return block;
  }

  void Give(char* block, size_t size) {
    const std::lock_guard lock(mutex_);
    in_use_ -= size;
    if (const auto after = free_.extract(block + size)) size += after.mapped();
    const auto before = std::make_reverse_iterator(free_.lower_bound(block));
    if (before != free_.rend() && before->first + before->second == block) {
      before->second += size;
    } else {
      free_.emplace(block, size);
    }
  }

  void Release() {
    const std::lock_guard lock(mutex_);
    Unmap();
  }

 private:
  using Ranges = std::map<char*, size_t>;

  void Unmap() {
    for (const auto& [block, size] : free_) munmap(block, size);
    free_.clear();
  }

  // What is free is too small to use, and is returned first so that it does not raise the peak.
  Ranges::iterator Grow(size_t size) {
    Unmap();
    const size_t length =
        RoundUp(std::max({size, kLeastRegion, std::min(in_use_, kMostAhead)}), kHugePage);
    void* region =
        mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED) throw std::bad_alloc();
    madvise(region, length, MADV_HUGEPAGE);
    return free_.emplace(static_cast<char*>(region), length).first;
  }

  std::mutex mutex_;
  Ranges free_;
  size_t in_use_ = 0;
};

Heap& TheHeap() {
  static auto* const heap = new Heap;  // Threads may free blocks as the program exits.
  return *heap;
}

}  // namespace

void* AllocateBulk(size_t bytes) {
  return bytes < kLarge ? ::operator new(bytes) : TheHeap().Take(RoundUp(bytes, kUnit));
}

void FreeBulk(void* block, size_t bytes) {
  if (bytes < kLarge) return ::operator delete(block);
  TheHeap().Give(static_cast<char*>(block), RoundUp(bytes, kUnit));
}

void ReleaseSpareBulk() {
  TheHeap().Release();
  malloc_trim(0);
}

}  // namespace markval::inline base
