#include "server/core/engine/monitor.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "server/core/engine/ranks.h"

namespace markval::engine {

Monitor::Monitor(Effort effort, Job& job) : effort_(std::move(effort)), job_(job) {
  constexpr double kAYear = 3e7;  // A longer limit is as good as none, and could overflow.
  if (effort_.time_limit.value_or(kAYear) >= kAYear) return;
  deadline_ = start_ + std::chrono::duration_cast<Job::Clock::duration>(
                           std::chrono::duration<double>(*effort_.time_limit));
}

double Monitor::seconds() const {
  return std::chrono::duration<double>(Job::Clock::now() - start_).count();
}

bool Monitor::OutOfTime() const {
  return ranks() != nullptr ? ranks()->out_of_time()
                            : effort_.time_limit && Job::Clock::now() >= deadline_;
}

bool Monitor::Within(Job::Clock::time_point deadline, absl::FunctionRef<void()> work) {
  const Job::Clock::time_point outer = job_.SetDeadline(deadline);
  bool ended = true;
  try {
    work();
  } catch (const PastDeadline&) {
    struck_ = true;
    ended = false;
  }
  job_.SetDeadline(struck_ ? Job::Clock::time_point::max() : outer);
  return ended;
}

void Monitor::Branch(size_t count, absl::FunctionRef<void(size_t, Monitor&)> task) {
  std::vector<std::vector<Phase>> counts(count);
  job_.Branch(count, [&](size_t i, Job& job) {
    Monitor own({effort_.tolerance, effort_.time_limit}, job);
    own.deadline_ = deadline_;
    own.share_ = share_;
    task(i, own);
    counts[i] = std::move(own.phases_);
  });
  for (const std::vector<Phase>& phases : counts) {
    for (const Phase& phase : phases) Spend(phase.method, phase.work, phase.steps);
  }
}

double Monitor::Tolerance(double floor, double magnitude) const {
  constexpr double kDefault = 1e-6;
  constexpr double kFloors = 10;
  constexpr double kLoosest = 1e-3;  // Of the magnitude, so that three digits are always proven.
  if (effort_.tolerance) return share_ * *effort_.tolerance;
  return std::max(share_ * kDefault, std::min(kFloors * floor, kLoosest * magnitude));
}

void Monitor::Spend(Method method, double work, int64_t steps) {
  auto phase = std::ranges::find(phases_, method, &Phase::method);
  if (phase == phases_.end()) phase = phases_.insert(phase, {method});
  phase->steps += steps;
  phase->work += work;
  used_since_proof_[static_cast<size_t>(method)] = true;
  work_ += work;
  iterations_ += steps;
  if (!effort_.progress) return;
  // Reports thin out with time, so all of them fit the buffers of a client that reads none.
  constexpr double kLeastInterval = 0.1;
  constexpr double kGrowth = 0.02;
  const double now = seconds();
  if (now - last_report_ < std::max(kLeastInterval, kGrowth * now)) return;
  last_report_ = now;
  effort_.progress({iterations_, error_bound_, tolerance_, now});
}

void Monitor::Proved(double error_bound, double tolerance) {
  error_bound_ = std::min(error_bound_, error_bound);
  tolerance_ = tolerance;
  for (Phase& phase : phases_) {
    if (std::exchange(used_since_proof_[static_cast<size_t>(phase.method)], false))
      phase.error_bound = error_bound;
  }
}

}  // namespace markval::engine
