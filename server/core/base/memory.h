#ifndef MARKVAL_SERVER_CORE_BASE_MEMORY_H_
#define MARKVAL_SERVER_CORE_BASE_MEMORY_H_

#include <functional>
#include <string_view>

#include "absl/status/status.h"

// Keeps the process within its limit `memory`, however many calls allocate at once.
namespace markval::inline base {

// What one call has been promised. While it lasts, each large request that its thread passes
// through ReserveMemory counts against other threads' requests, although the memory is not yet in
// use.
class MemoryClaim {
 public:
  MemoryClaim();
  ~MemoryClaim();
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;

  // Ends this thread's claim so far. Its next one will wait for others to end theirs, and not be
  // refused, for as long as `pause` returns true. A thread that waits has no claim, so none waits
  // for itself.
  static void WaitWith(std::function<bool()> pause);

 private:
  friend absl::Status ReserveMemory(std::string_view what, double bytes);

  void Release();

  MemoryClaim* const outer_;
  double bytes_ = 0;
  std::function<bool()> pause_;
};

// Refuses `bytes` more if the process has no room for them, and else adds them to this thread's
// claim. A claim is the largest request so far, since the earlier ones are in use by then.
absl::Status ReserveMemory(std::string_view what, double bytes);
// The same, where there is no status to return. Throws std::bad_alloc.
void ReserveOrThrow(double bytes);

// The same for so many weights, of so many bytes each, which must also be numbered in 30 bits.
absl::Status ReserveWeights(double count, double bytes);

}  // namespace markval::inline base

#endif  // MARKVAL_SERVER_CORE_BASE_MEMORY_H_
