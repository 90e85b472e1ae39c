#ifndef MARKVAL_SERVER_CORE_NUMERIC_PREFETCH_H_
#define MARKVAL_SERVER_CORE_NUMERIC_PREFETCH_H_

#include <cstddef>
#include <cstdint>

namespace markval::numeric {

// Asks for what comes well after `entry`. Beside scattered reads, hardware does so too late.
template <typename T>
[[gnu::always_inline]] inline void Prefetch(const T* entry, ptrdiff_t ahead = 256) {
  // That may lie outside the array, which may be null, so it is reckoned as a number.
  const uintptr_t place = reinterpret_cast<uintptr_t>(entry) + ahead * sizeof(T);
  __builtin_prefetch(reinterpret_cast<void*>(place));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_PREFETCH_H_
