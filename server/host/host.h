#ifndef MARKVAL_SERVER_HOST_HOST_H_
#define MARKVAL_SERVER_HOST_HOST_H_

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "server/host/registry.h"
#include "server/link/cluster.h"

namespace markval {

// All that a server holds. Thread-safe.
class Host {
 public:
  using Note = std::function<void(const std::string&)>;

  // Recovers all that `store` has, and keeps named resources there; with null, in memory only.
  // `note` is told of each fault of storage that no call will hear of. With no `cluster`, it has
  // one with no ranks.
  explicit Host(
      int workers, std::unique_ptr<Store> store = nullptr, Note note = [](const std::string&) {},
      std::unique_ptr<link::Cluster> cluster = nullptr);
  // Stores the sessions' states, for as long as a few seconds allow.
  ~Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  Pool& pool() { return pool_; }
  // Null if nothing is stored.
  Store* store() { return store_.get(); }
  link::Cluster& cluster() { return *cluster_; }
  Registry<const Model>& models() { return models_; }
  Registry<const Policy>& policies() { return policies_; }
  Registry<Session>& sessions() { return sessions_; }
  // Calls `visit` with each of those, until one fails.
  template <typename Visit>
  absl::Status ForEachKind(const Visit& visit) {
    RETURN_IF_ERROR(visit(models_));
    RETURN_IF_ERROR(visit(policies_));
    return visit(sessions_);
  }

  // Does a solve's `work` in turns with the others, as Job::RunInTurn describes. It waits for
  // memory that they have claimed, but not past `due`. Throws Cancelled once `cancelled` says so.
  // Tells `on_turn` whenever it gains or loses its turn.
  absl::Status Run(
      std::function<bool()> cancelled, absl::FunctionRef<absl::Status(Job&)> work,
      Job::Clock::time_point due = Job::Clock::time_point::max(),
      absl::FunctionRef<void(bool)> on_turn = [](bool) {});

  // Frees the scratch resources of a client that is leaving.
  void Leave(const std::string& client);

 private:
  void Recover();
  // Passes on the news if the store has been rebuilt, and says whether it was.
  bool NoteRepair();
  void Expire(absl::FunctionRef<bool(const Origin&)> gone);
  void Tend(const std::stop_token& stop);
  void Checkpoint(double seconds, const std::function<bool()>& enough);

  // In this order, so that each outlives those that use it.
  const Note note_;
  const std::unique_ptr<Store> store_;
  const std::unique_ptr<Journal> journal_;
  const std::unique_ptr<link::Cluster> cluster_;
  Pool pool_;
  Registry<const Model> models_{"model", journal_.get()};
  Registry<const Policy> policies_{"policy", journal_.get()};
  Registry<Session> sessions_{"session", journal_.get(), limits().sessions};
  std::atomic<int64_t> solves_ = 0;
  absl::Status last_failure_;
  std::jthread tender_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_HOST_H_
