#ifndef MARKVAL_SERVER_LINK_CLUSTER_H_
#define MARKVAL_SERVER_LINK_CLUSTER_H_

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "server/core/base/disk_file.h"
#include "server/link/launch.h"

namespace markval::link {

// A server's ranks. It starts them when they are first needed, and again after they have ended, and
// gives them each model that they lack. They do one thing at a time. Thread-safe.
class Cluster {
 public:
  // Any of these may be null.
  struct Caller {
    std::function<bool()> cancelled;
    rules::Watcher building;
    std::function<void(const engine::Progress&)> progress;
    std::function<void(bool)> on_turn;
  };

  // The pieces of a model, on the server's disk.
  class Upload {
   public:
    Upload(uint64_t number, std::unique_ptr<DiskFile> file, std::filesystem::path kept)
        : number_(number), file_(std::move(file)), kept_(std::move(kept)) {}
    ~Upload();
    Upload(const Upload&) = delete;
    Upload& operator=(const Upload&) = delete;

    // `others` are as in Piece.
    absl::Status Add(const ModelChunk& chunk, View<double> others = {});
    absl::Status Add(View<Transition> outcomes);

   private:
    friend Cluster;

    absl::Status Flush(size_t least);

    const uint64_t number_;
    std::unique_ptr<DiskFile> file_;
    std::filesystem::path kept_;  // If it is to outlast the server, and no model has it yet.
    Piece piece_;
  };

  // The columns that go with a question.
  struct Inputs {
    View<Policy::Entry> policy;
    View<double> terminal_values;
    View<double> initial_values;
  };

  // With no `launcher`, every call is refused. Named uploads are kept in the data `folder`, unless
  // that is empty.
  Cluster(std::string launcher, const std::string& folder);

  absl::Status CheckHasLauncher() const;
  absl::StatusOr<std::unique_ptr<DiskFile>> NewFile() const;
  absl::StatusOr<std::unique_ptr<Upload>> NewUpload(bool named) const;

  // Has the ranks build or check a model, from its rules if there is no `upload`. Returns the
  // `outline`, with the sizes that they find.
  absl::StatusOr<std::shared_ptr<const Model>> Add(Model outline, std::unique_ptr<Upload> upload,
                                                   const Caller& caller);
  // Gives `take` the summary of the answer, and then each part of its columns.
  absl::Status Ask(const std::shared_ptr<const Model>& model, Asked asked, const Inputs& inputs,
                   const Caller& caller, absl::FunctionRef<absl::Status(criteria::Solution&)> take);

  // Takes note of the stored models, at the start. If those are `all`, it removes any other's
  // upload.
  void Recover(const std::vector<std::shared_ptr<const Model>>& models, bool all);
  // To be called now and then. Frees what belongs to models that are gone.
  void Tend();

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    uint64_t upload = 0;
    std::unique_ptr<DiskFile> file;  // Of that, if it is open.
    uint64_t number = 0;             // On the ranks, or 0 if they lack it.
  };

  std::filesystem::path PathOf(uint64_t upload) const;
  // Waits until no other call has the ranks, or until `due`.
  absl::StatusOr<std::unique_lock<std::timed_mutex>> TakeTurn(const Caller& caller,
                                                              Clock::time_point due);
  absl::Status Start(const Caller& caller);
  void Stop();
  absl::StatusOr<Sizes> Load(const Model& model, Entry& entry, const Caller& caller);
  // A failure of these two stops the ranks, unless it is their answer.
  absl::Status Send(std::string_view lines, const Caller& caller);
  absl::StatusOr<Sizes> Finish(const Caller& caller,
                               absl::FunctionRef<absl::Status(criteria::Solution&)> take);

  const std::string launcher_;
  const std::filesystem::path folder_;
  std::timed_mutex turn_;  // Guards the rest.
  std::unique_ptr<Launch> launch_;
  std::map<std::weak_ptr<const Model>, Entry, std::owner_less<>> entries_;
  uint64_t last_number_ = 0;
};

}  // namespace markval::link

#endif  // MARKVAL_SERVER_LINK_CLUSTER_H_
