#include "server/host/host.h"

#include <condition_variable>
#include <optional>

#include "server/core/counters.h"

namespace markval {

using Clock = std::chrono::steady_clock;

Host::Host(int workers, std::unique_ptr<Store> store, Note note)
    : note_(std::move(note)),
      store_(std::move(store)),
      journal_(store_ ? std::make_unique<Journal>(*store_) : nullptr),
      pool_(workers) {
  if (store_) Recover();
  tender_ = std::jthread([this](const std::stop_token& stop) { Tend(stop); });
}

Host::~Host() {
  tender_ = {};
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(5);
  Checkpoint(0, [&] { return Clock::now() > deadline; });
}

void Host::Recover() {
  for (const Store::Key& key : store_->List().value_or(std::vector<Store::Key>())) {
    const absl::Status status = ForEachKind([&](auto& registry) {
      return key.kind == registry.kind() ? registry.Recover(key, pool_) : absl::OkStatus();
    });
    if (!status.ok()) note_(std::string(status.message()));
  }
}

void Host::Tend(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const auto stopped = [&] { return stop.stop_requested(); };
  for (int64_t tick = 1;
       !std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(200), stopped);
       ++tick) {
    Checkpoint(1, stopped);
    if (tick % 50 != 0) continue;
    models_.Expire(Clock::now());
    policies_.Expire(Clock::now());
    sessions_.Expire(Clock::now());
    ReleaseSpareBulk();
  }
}

void Host::Checkpoint(double seconds, const std::function<bool()>& enough) {
  if (!store_) return;
  const auto sessions = sessions_.Named(nullptr);
  for (const auto& [name, session] : *sessions) {
    if (enough()) return;
    absl::Status status;
    try {
      status = session->Checkpoint(seconds);
    } catch (const std::bad_alloc&) {
      status = Error(kOverLimit,
                     "the limit `memory` leaves no room for a session's snapshot, so its batches "
                     "stay on disk");
    }
    if (!status.ok() && std::exchange(last_failure_, status) != status)
      note_(std::string(status.message()));
  }
}

absl::Status Host::Run(const Model& model, std::function<bool()> cancelled,
                       absl::FunctionRef<absl::Status(Job&)> work) {
  constexpr size_t kSmallModel = 1 << 14;
  const Counted solve(solves_);
  RETURN_IF_ERROR(CheckLimit("solves", solves_, limits().solves));
  Job job(pool_, std::move(cancelled));
  std::optional<Counted> stage(counters().queued_solves);
  absl::Status status;
  const auto run = [&] {
    stage.emplace(counters().running_solves);
    status = work(job);
  };
  if (!model.sensor && model.dynamics.transitions + model.dynamics.states() <= kSmallModel) {
    run();
  } else {
    job.RunOnWorker(run);
  }
  return status;
}

}  // namespace markval
