#ifndef MARKVAL_SERVER_CORE_SOLVE_MONITOR_H_
#define MARKVAL_SERVER_CORE_SOLVE_MONITOR_H_

#include <chrono>
#include <cstdint>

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

  // Records a proven bound, for the next report.
  void Proved(double error_bound, double tolerance);
  // Counts a backup, and reports progress if it is time.
  void Tick();

 private:
  const SolveOptions& options_;
  Job& job_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  int64_t iterations_ = 0;
  double error_bound_ = std::numeric_limits<double>::infinity();
  double tolerance_ = 0;
  double last_report_ = 0;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_MONITOR_H_
