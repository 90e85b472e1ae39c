#include "server/core/solve/monitor.h"

#include <algorithm>

namespace markval {

double Monitor::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

double Monitor::Tolerance(double floor, double magnitude) const {
  // The default gives way to rounding, but never so far that three digits are not proven.
  return options_.tolerance.value_or(std::max(1e-6, std::min(10 * floor, 1e-3 * magnitude)));
}

void Monitor::Proved(double error_bound, double tolerance) {
  error_bound_ = std::min(error_bound_, error_bound);
  tolerance_ = tolerance;
}

void Monitor::Tick() {
  ++iterations_;
  if (!options_.progress) return;
  // Reports thin out with time, so all of them fit the buffers of a client that reads none.
  const double now = seconds();
  if (now - last_report_ < std::max(0.1, now / 50)) return;
  last_report_ = now;
  options_.progress({iterations_, error_bound_, tolerance_, now});
}

}  // namespace markval
