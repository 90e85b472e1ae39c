#ifndef MARKVAL_SERVER_CORE_SOLVE_MONITOR_H_
#define MARKVAL_SERVER_CORE_SOLVE_MONITOR_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <utility>

#include "server/core/solve/solve.h"

namespace markval {

// The clock, tolerance and progress reports of one solve.
class Monitor {
 public:
  Monitor(const SolveOptions& options, Job& job) : options_(options), job_(job) {}

  Job& job() const { return job_; }
  int64_t iterations() const { return iterations_; }
  double seconds() const;
  bool OutOfTime() const { return options_.time_limit && seconds() >= *options_.time_limit; }

  // The bound to reach, where rounding alone gives a bound of `floor` on values of `magnitude`.
  double Tolerance(double floor, double magnitude) const;

  void Used(Method method) { methods_.set(static_cast<size_t>(method)); }
  Methods methods() const { return methods_; }

  // Records a proven bound, for the next report.
  void Proved(double error_bound, double tolerance);
  // Counts a backup, and reports progress if it is time.
  void Tick();

 private:
  const SolveOptions& options_;
  Job& job_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Methods methods_;
  int64_t iterations_ = 0;
  double error_bound_ = std::numeric_limits<double>::infinity();
  double tolerance_ = 0;
  double last_report_ = 0;
};

// Watches plain iteration, to say when a method with a higher cost of entry would be faster.
class Pace {
 public:
  // `step_work` is the entries that an iteration reads, and `free_work` about what the other method
  // would cost beyond its usual few dozen iterations' worth.
  Pace(size_t step_work, size_t free_work) : free_steps_(free_work / step_work) {}

  // Takes the size of the residual after one more iteration.
  bool Slow(double radius, double target) {
    constexpr double kSlowestRate = 0.9;
    double& earlier = recent_[steps_++ % recent_.size()];
    const double rate = std::pow(radius / std::exchange(earlier, radius), 1.0 / recent_.size());
    return steps_ > std::max(recent_.size(), free_steps_) && !(rate < kSlowestRate) &&
           !(radius * std::pow(rate, 4 * free_steps_) < target);
  }

 private:
  size_t free_steps_;
  size_t steps_ = 0;
  std::array<double, 4> recent_{};
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_MONITOR_H_
