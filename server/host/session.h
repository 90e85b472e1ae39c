#ifndef MARKVAL_SERVER_HOST_SESSION_H_
#define MARKVAL_SERVER_HOST_SESSION_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/core/learn/answers.h"
#include "server/core/learn/trainer.h"
#include "server/formats/log_table.h"
#include "server/store/journal.h"

namespace markval {

// The fields mean what they do in SessionSpec, in session.proto.
struct SessionOptions {
  void Exchange(Archive& archive);

  learn::Trainer::Definition trainer;
  uint64_t seed = 0;
  std::string request;  // The options as the caller wrote them, to be given back.
};

// One learner and its spaces, shared by any number of streams and queries. Thread-safe: callers
// take turns, each on its own thread, so nothing on the pool can delay them. Fits run outside the
// turn.
class Session : public std::enable_shared_from_this<Session> {
 public:
  struct Info {
    int32_t states;
    int32_t actions;
    learn::Trainer::Totals totals;
    int64_t breaks;
    std::string guarantee;
    std::string warning;
    Spaces axes;  // Only the box and its columns.
  };
  // Feeds a reader each part of a log, and stops at the first error.
  using FileSource = absl::FunctionRef<absl::Status(LogTable&)>;

  static absl::StatusOr<std::shared_ptr<Session>> Create(SessionOptions options, Pool& pool);

  const SessionOptions& options() const { return options_; }
  size_t dimension() const { return dimension_; }
  Info info() const;
  std::vector<learn::Trainer::Period> history() const;

  // A producer's last batch, which is safe once the journal has committed its ticket.
  struct Receipt {
    uint64_t sequence = 0;
    uint64_t ticket = 0;
  };

  // The open streams of a producer share one. Raising it bars them all from feeding, so that after
  // a refusal the producer can use its numbers again, whatever a stream that it gave up still
  // holds.
  using Fence = std::atomic<bool>;
  std::shared_ptr<Fence> Join(const std::string& producer);

  // Applies a batch whole or not at all, unless `producer` has sent this `sequence` before. A batch
  // with no producer is always applied. It waits while the disk is behind.
  absl::StatusOr<Receipt> Feed(const std::string& producer, uint64_t sequence,
                               const learn::Batch& batch,
                               const Journal::Cancel& cancelled = nullptr,
                               const Fence* fence = nullptr);
  Receipt Applied(const std::string& producer);
  bool Safe(const Receipt& receipt) const {
    return receipt.ticket == 0 || journal_->Safe(receipt.ticket);
  }
  absl::Status Await(const Receipt& receipt, const Journal::Cancel& cancelled) const;

  // Applies a log whole or not at all, and returns its import summary. Until it ends, other feeders
  // wait and queries see the session as it was.
  absl::StatusOr<std::vector<std::string>> ImportLog(FileSource source, LogOptions options = {});

  // Never waits for a fit: it uses the last one, and starts the next on the pool.
  absl::StatusOr<std::vector<Choice>> Act(const States& states, View<bool> allowed, bool greedy);

  // For a simulator that could outrun the fits of a session that chooses its features. Waits until
  // one has seen at least half of the transitions.
  absl::Status KeepUp(const std::function<bool()>& cancelled);

  // The beliefs of some lanes of a producer, as points.
  absl::StatusOr<StateList> Beliefs(const std::string& producer, View<int32_t> lanes);

  // Each of these reflects all batches so far.
  absl::StatusOr<learn::Answers> Query(const learn::Inquiry& inquiry, Job& job);
  absl::StatusOr<Policy> SavePolicy(Job& job);
  absl::StatusOr<Model> SaveModel(Job& job);

  // All that batches have changed.
  Snapshot State() const;
  // These three are for a session that nobody else has yet. The last makes it durable from here on.
  absl::Status LoadState(const Snapshot& state, int64_t position);
  absl::Status Replay(std::string_view record);
  void Attach(Journal& journal, int64_t id);
  // Stores the state in place of the batches, if replaying those would take over so many seconds.
  absl::Status Checkpoint(double seconds);

 private:
  using Clock = std::chrono::steady_clock;

  // The producer with no name. Named ones are numbered after it.
  static constexpr int32_t kUnnamed = 1;
  // About how fast stored bytes are read back.
  static constexpr double kStoredBytesASecond = 2e8;

  struct Producer {
    int32_t number;
    Receipt last;
    int64_t heard = 0;  // The position of its last batch, if that was in this run of the server.
    bool cut = false;   // Its episodes were cut to make room, and it has yet to be told.
  };
  // A fit, and the spaces that it is of.
  struct Fitted {
    std::shared_ptr<const learn::Estimate> estimate;
    std::shared_ptr<const Spaces> spaces;
    int64_t transitions = -1;
  };

  Session(SessionOptions options, std::unique_ptr<learn::Trainer> trainer, Pool& pool);

  // With `mutex_` held.
  absl::Status CheckWhole() const;
  int32_t NumberOf(const std::string& producer) const;
  // Applies a batch by `learn`, and counts it. `bytes` is the size of its record.
  absl::Status Apply(const std::string& producer, uint64_t sequence, size_t bytes,
                     absl::FunctionRef<absl::Status(int32_t number)> learn);
  // Cuts the episodes of the named producer that has been silent longest, if that could make room
  // for a batch from `sender`. Most such have left for good; one that comes back is refused.
  bool CutSilentProducer(int32_t sender, const learn::Batch& batch);
  void Cut(Producer& producer);
  Snapshot StateOf(const learn::Trainer& trainer) const;

  // Brings `fitted_` up to the batches applied before the call, where the learner needs that, and
  // `judged_` too if asked. A fit that has seen a `share` of their transitions will do.
  absl::Status Refit(Job& job, bool judged = false, double share = 1);
  void RefitInBackground();
  // With `mutex_` held. It lasts as long as that is, or as `fitted.estimate` does.
  learn::Learned learned(const Fitted& fitted) const;

  const SessionOptions options_;
  const learn::LearnerOptions matched_;  // Those of every trainer.
  std::atomic<size_t> dimension_;        // A first log of columns sets it.
  Pool& pool_;
  Journal* journal_ = nullptr;
  int64_t id_ = 0;

  // Locks are taken in this order.
  std::timed_mutex feed_mutex_;  // Held by whoever may feed `trainer_`.
  std::timed_mutex fit_mutex_;
  mutable std::mutex mutex_;  // Guards the rest.

  std::map<std::string, Producer> producers_;
  std::map<std::string, std::weak_ptr<Fence>> fences_;
  std::unique_ptr<learn::Trainer> trainer_;
  int64_t position_ = 0;      // How many batches and logs have been applied.
  double backlog_ = 0;        // About the seconds that replaying the stored batches would take.
  double state_seconds_ = 0;  // The same for loading the stored state.
  bool torn_ = false;         // Whether an exception left a batch half applied.
  Fitted fitted_;             // The latest, to act by.
  Fitted judged_;             // The latest that can also answer questions.
  bool fitting_in_background_ = false;
  int64_t tried_rows_ = 0;  // The transitions when a fit was last begun.
  Clock::time_point next_background_fit_;
  std::mt19937_64 random_;
  learn::HeldActions held_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_SESSION_H_
