#include "server/host/host.h"

#include <condition_variable>
#include <csignal>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "server/core/base/counters.h"
#include "server/core/base/memory.h"

namespace markval {

using Clock = std::chrono::steady_clock;

Host::Host(int workers, std::unique_ptr<Store> store, Note note,
           std::unique_ptr<link::Cluster> cluster)
    : note_(std::move(note)),
      store_(std::move(store)),
      journal_(store_ ? std::make_unique<Journal>(*store_) : nullptr),
      cluster_(cluster ? std::move(cluster) : std::make_unique<link::Cluster>("", "")),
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
  const bool repaired = NoteRepair();
  for (const Store::Key& key : store_->List()) {
    absl::Status status =
        Error(kDamaged, "the stored resource {} of workspace {} cannot be read: its kind is {}",
              Quote(key.name), Quote(key.workspace), Quote(key.kind));
    ForEachKind([&](auto& registry) {
      if (key.kind == registry.kind()) status = registry.Recover(key, pool_);
      return absl::OkStatus();
    }).IgnoreError();
    if (!status.ok()) note_(std::string(status.message()));
  }
  std::vector<std::shared_ptr<const Model>> models;
  for (const auto named = models_.Named(nullptr); const auto& [name, model] : *named)
    models.push_back(model);
  cluster_->Recover(models, /*all=*/models.size() == models_.size() && !repaired);
}

bool Host::NoteRepair() {
  const std::string repair = store_ ? store_->TakeRepairNote() : "";
  if (!repair.empty()) note_(repair);
  return !repair.empty();
}

void Host::Expire(absl::FunctionRef<bool(const Origin&)> gone) {
  models_.Expire(Clock::now(), gone);
  policies_.Expire(Clock::now(), gone);
  sessions_.Expire(Clock::now(), gone);
}

void Host::Leave(const std::string& client) {
  Expire([&](const Origin& origin) { return !client.empty() && origin.client == client; });
}

void Host::Tend(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const auto stopped = [&] { return stop.stop_requested(); };
  for (int64_t tick = 1;
       !std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(200), stopped);
       ++tick) {
    // Sessions are whole in memory, so their states replace any batches that a rebuild has lost.
    Checkpoint(NoteRepair() ? 0 : 1, stopped);
    Expire([](const Origin& origin) {
      return origin.process > 0 && kill(origin.process, 0) != 0 && errno == ESRCH;
    });
    cluster_->Tend();
    if (tick % 50 == 0) ReleaseSpareBulk();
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

absl::Status Host::Run(std::function<bool()> cancelled, absl::FunctionRef<absl::Status(Job&)> work,
                       Clock::time_point due, absl::FunctionRef<void(bool)> on_turn) {
  const Counted solve(solves_);
  RETURN_IF_ERROR(CheckLimit("solves", solves_, limits().solves));
  Job job(pool_, std::move(cancelled));
  MemoryClaim::WaitWith([&] { return job.Pause(); });
  const absl::Cleanup stop_waiting = [] { MemoryClaim::WaitWith(nullptr); };
  std::optional<Counted> stage(counters().queued_solves);
  job.WatchTurns([&](bool has_turn) {
    stage.emplace(has_turn ? counters().running_solves : counters().queued_solves);
    on_turn(has_turn);
  });
  absl::Status status;
  job.RunInTurn([&] { status = work(job); }, due);
  return status;
}

}  // namespace markval
