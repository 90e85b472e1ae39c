#include "server/core/limits.h"

#include <unistd.h>

#include "server/core/error.h"

namespace markval {

absl::Status CheckShare(std::string_view name, double value) {
  if (value >= 0 && value <= 1) return absl::OkStatus();
  return Error(kBadOption, "{} is {}; it must be from 0 to 1", name, value);
}

absl::Status CheckMemory(std::string_view what, double bytes) {
  static const double most = 0.5 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (bytes <= most) return absl::OkStatus();
  return Error(kOverLimit, "{} would take {:.3g} GB; the limit is half of the memory, {:.3g} GB",
               what, bytes / 1e9, most / 1e9);
}

absl::Status CheckWeights(double count, double bytes) {
  constexpr double kMost = 1e9;
  if (count > kMost)
    return Error(kOverLimit, "there would be {:.3g} weights; the limit is {:.0f}", count, kMost);
  return CheckMemory(fmt::format("{:.0f} weights", count), count * bytes);
}

}  // namespace markval
