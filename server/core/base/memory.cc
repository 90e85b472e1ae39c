#include "server/core/base/memory.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

#include "server/core/base/array.h"
#include "server/core/base/error.h"
#include "server/core/base/limits.h"
#include "server/pool/machine.h"

namespace markval::inline base {
namespace {

using Clock = std::chrono::steady_clock;

// Requests up to this size are not claimed, and share one reading of what is in use for so long.
constexpr double kSmallBytes = 1e6;
constexpr std::chrono::milliseconds kReadingLasts(5);

// The process will hold at most the greater of what it holds now and `unclaimed + claimed`. Adding
// the claims to what it holds now would count twice the parts of them that are already in use.
struct Budget {
  // Reads what is in use, and returns what will be once all claims but one of `own` bytes are.
  double Committed(double own) {
    const double resident = ResidentMemory();
    unclaimed = claims == 0 ? resident : std::min(unclaimed, resident);
    committed = std::max(resident, unclaimed + claimed);
    next_reading = Clock::now() + kReadingLasts;
    return std::max(resident, unclaimed + claimed - own);
  }

  std::mutex mutex;
  int claims = 0;
  double claimed = 0;
  double unclaimed = 0;  // At least what is in use apart from the claims.
  std::atomic<double> committed = 0;
  std::atomic<Clock::time_point> next_reading;
};

Budget& TheBudget() {
  static auto* const budget = new Budget;  // Calls may end as the program exits.
  return *budget;
}

thread_local MemoryClaim* current_claim = nullptr;

}  // namespace

MemoryClaim::MemoryClaim() : outer_(std::exchange(current_claim, this)) {}

MemoryClaim::~MemoryClaim() {
  Release();
  current_claim = outer_;
}

void MemoryClaim::Release() {
  if (bytes_ == 0) return;
  Budget& budget = TheBudget();
  const std::lock_guard lock(budget.mutex);
  budget.unclaimed += bytes_;  // Its owner may have kept all of it.
  budget.claimed = --budget.claims == 0 ? 0 : budget.claimed - bytes_;
  budget.next_reading = Clock::time_point();
  bytes_ = 0;
}

void MemoryClaim::WaitWith(std::function<bool()> pause) {
  if (current_claim == nullptr) return;
  if (pause) current_claim->Release();
  current_claim->pause_ = std::move(pause);
}

absl::Status ReserveMemory(std::string_view what, double bytes) {
  Budget& budget = TheBudget();
  const auto most = static_cast<double>(limits().memory);
  const bool small = bytes <= kSmallBytes;
  if (small && Clock::now() < budget.next_reading.load() && budget.committed + bytes <= most)
    return absl::OkStatus();
  MemoryClaim* const claim = small ? nullptr : current_claim;
  const double own = current_claim == nullptr ? 0 : current_claim->bytes_;
  const bool may_wait = claim != nullptr && claim->pause_ && own == 0 && bytes <= most;
  std::unique_lock lock(budget.mutex);
  double used = 0;
  while (!((used = budget.Committed(own)) + bytes <= most)) {
    if (bytes <= most) ReleaseSpareBulk();
    used = budget.Committed(own);
    if (used + bytes <= most) break;
    const bool others_will_end = budget.claims > 0;
    lock.unlock();
    if (!may_wait || !others_will_end || !claim->pause_()) {
      return Error(kOverLimit,
                   "{} would take {:.3g} GB, with {:.3g} GB in use; the server's limit `memory` is "
                   "{:.3g} GB",
                   what, bytes / 1e9, used / 1e9, most / 1e9);
    }
    lock.lock();
  }
  if (claim == nullptr || bytes <= own) return absl::OkStatus();
  budget.claims += own == 0 ? 1 : 0;
  budget.claimed += bytes - std::exchange(claim->bytes_, bytes);
  budget.committed = used + bytes;
  return absl::OkStatus();
}

void ReserveOrThrow(double bytes) {
  if (!ReserveMemory("", bytes).ok()) throw std::bad_alloc();
}

absl::Status ReserveWeights(double count, double bytes) {
  constexpr double kMost = 1e9;
  if (count > kMost)
    return Error(kOverLimit, "there would be {:.3g} weights; the limit is {:.0f}", count, kMost);
  return ReserveMemory(fmt::format("{:.0f} weights", count), count * bytes);
}

}  // namespace markval::inline base
