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

void Host::Run(const Model& model, std::function<bool()> cancelled,
               absl::FunctionRef<void(Job&)> work) {
  constexpr size_t kSmallModel = 1 << 14;
  Job job(pool_, std::move(cancelled));
  if (model.dynamics.transitions + model.dynamics.states() <= kSmallModel) return work(job);
  job.RunOnWorker([&] { work(job); });
}

}  // namespace markval
