#ifndef MARKVAL_SERVER_CORE_ENGINE_MONITOR_H_
#define MARKVAL_SERVER_CORE_ENGINE_MONITOR_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "server/core/engine/method.h"
#include "server/pool/job.h"

namespace markval::engine {

// The fields of these two mean what they do in solve.proto.
struct Progress {
  int64_t iterations;
  double error_bound;
  double tolerance;
  double seconds;
};
struct Phase {
  Method method;
  int64_t steps = 0;
  double work = 0;
  double error_bound = HUGE_VAL;
};

class Ranks;

// How hard to try.
struct Effort {
  std::optional<double> tolerance;
  std::optional<double> time_limit;
  // Called now and then, by the thread that solves.
  std::function<void(const Progress&)> progress;
  Ranks* ranks = nullptr;  // On a cluster. They keep the time, in place of `time_limit`.
};

enum class StopReason : uint8_t { kConverged, kTimeLimit, kRounding, kStalled };

// The clock, tolerance, count of work and progress reports of one solve.
class Monitor {
 public:
  Monitor(Effort effort, Job& job);

  Job& job() const { return job_; }
  const Effort& effort() const { return effort_; }
  Ranks* ranks() const { return effort_.ranks; }
  double seconds() const;
  bool OutOfTime() const;

  // Runs `work`, and unwinds it at its first poll past the time limit. Returns whether it ended.
  // The limit strikes only once, so that the callers of this can finish up.
  bool Interruptibly(absl::FunctionRef<void()> work) { return Within(deadline_, work); }
  // Shields `work` from an Interruptibly around it.
  void Uninterrupted(absl::FunctionRef<void()> work) {
    Within(Job::Clock::time_point::max(), work);
  }

  // Calls `task(i, monitor)` in parallel for each i below `count`. Each gets a monitor of its own,
  // with this one's tolerance and time limit, and its work is then counted here.
  void Branch(size_t count, absl::FunctionRef<void(size_t, Monitor&)> task);

  // Runs `work` with a tolerance that is this `share` of the present one, and returns its result.
  template <typename Work>
  auto Tightened(double share, const Work& work) {
    const absl::Cleanup restore = [this, outer = share_] { share_ = outer; };
    share_ *= share;
    return work();
  }
  // The bound to reach, where rounding alone gives a bound of `floor` on values of `magnitude`.
  double Tolerance(double floor, double magnitude) const;

  // Counts some work, and the `steps` of a method that it made. Reports progress if it is time.
  void Spend(Method method, double work, int64_t steps = 1);
  double work() const { return work_; }
  int64_t iterations() const { return iterations_; }
  // In the order of their first use.
  const std::vector<Phase>& phases() const { return phases_; }

  // Records a proven bound, for the reports and for the phases that led to it.
  void Proved(double error_bound, double tolerance);

 private:
  bool Within(Job::Clock::time_point deadline, absl::FunctionRef<void()> work);

  const Effort effort_;
  Job& job_;
  const Job::Clock::time_point start_ = Job::Clock::now();
  Job::Clock::time_point deadline_ = Job::Clock::time_point::max();
  bool struck_ = false;
  double share_ = 1;
  std::vector<Phase> phases_;
  std::array<bool, kMethods> used_since_proof_{};
  double work_ = 0;
  int64_t iterations_ = 0;
  double error_bound_ = HUGE_VAL;
  double tolerance_ = 0;
  double last_report_ = 0;
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_MONITOR_H_
