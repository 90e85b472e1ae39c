#include "server/host/host.h"

#include <condition_variable>
#include <utility>

namespace markval {

Host::Host(int workers)
    : pool_(workers), reaper_([this](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        while (!std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(10),
                                                       [&] { return stop.stop_requested(); })) {
          const auto now = std::chrono::steady_clock::now();
          models_.Expire(now);
          policies_.Expire(now);
          sessions_.Expire(now);
          ReleaseSpareBulk();
        }
      }) {}

absl::StatusOr<Solution> Host::Answer(const Model& model, const Policy* policy,
                                      const SolveOptions& options,
                                      std::function<bool()> cancelled) {
  constexpr size_t kSmallModel = 1 << 14;
  Job job(pool_, std::move(cancelled));
  absl::StatusOr<Solution> solution;
  const auto work = [&] {
    solution =
        policy != nullptr ? Evaluate(model, *policy, options, job) : Solve(model, options, job);
  };
  if (model.dynamics.transitions + model.dynamics.states() <= kSmallModel) {
    work();
  } else {
    job.RunOnWorker(work);
  }
  return solution;
}

}  // namespace markval
