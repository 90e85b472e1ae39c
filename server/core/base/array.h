#ifndef MARKVAL_SERVER_CORE_BASE_ARRAY_H_
#define MARKVAL_SERVER_CORE_BASE_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace markval::inline base {

inline size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// Large blocks come on huge pages, where the first touch costs a tenth as much, and are kept for
// reuse when freed, until ReleaseSpareBulk.
void* AllocateBulk(size_t bytes);
void FreeBulk(void* block, size_t bytes);
void ReleaseSpareBulk();

template <typename T>
struct BulkAllocator {
  using value_type = T;

  BulkAllocator() = default;
  template <typename U>
  explicit BulkAllocator(const BulkAllocator<U>& /*other*/) {}

  // NOLINTBEGIN(readability-identifier-naming): the standard's names.
  T* allocate(size_t count) { return static_cast<T*>(AllocateBulk(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { FreeBulk(block, count * sizeof(T)); }
  void construct(T* place) { new (place) T; }
  // NOLINTEND(readability-identifier-naming)
  bool operator==(const BulkAllocator&) const = default;
};

// A vector for bulk numbers. Growing it without a fill value leaves the new entries unset.
template <typename T>
using Array = std::vector<T, BulkAllocator<T>>;

template <typename T>
using View = std::span<const T>;

using Flags = std::vector<uint8_t>;

// Appends at the speed of memcpy, which `insert` reaches only with the standard allocator.
template <typename T>
void Append(Array<T>& array, std::type_identity_t<View<T>> more) {
  const size_t size = array.size();
  array.resize(size + more.size());
  std::copy(more.begin(), more.end(), array.begin() + size);
}

}  // namespace markval::inline base

#endif  // MARKVAL_SERVER_CORE_BASE_ARRAY_H_
