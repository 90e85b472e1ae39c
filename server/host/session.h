#ifndef MARKVAL_SERVER_HOST_SESSION_H_
#define MARKVAL_SERVER_HOST_SESSION_H_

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

namespace markval {

// The fields mean what they do in SessionSpec, in session.proto.
struct SessionOptions {
  int32_t states = 0;
  int32_t actions = 0;
  LearnerOptions learner;  // Its policy is not yet matched to the session.
  Box box;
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
    Trainer::Totals totals;
    int64_t breaks;
    std::string guarantee;
    std::string warning;
  };
  // Passes each piece of a file to its argument, and stops at the first error.
  using FileSource =
      absl::FunctionRef<absl::Status(absl::FunctionRef<absl::Status(std::string_view)>)>;

  static absl::StatusOr<std::shared_ptr<Session>> Create(SessionOptions options, Pool& pool);

  const SessionOptions& options() const { return options_; }
  size_t dimension() const { return options_.box.dimension(); }
  Info info() const;
  std::vector<Trainer::Period> history() const;

  // Applies a batch whole or not at all, unless `producer` has sent this `sequence` before. Returns
  // the producer's last sequence number. A batch with no producer is always applied.
  absl::StatusOr<uint64_t> Feed(const std::string& producer, uint64_t sequence, const Batch& batch);

  // Applies a log whole or not at all, and returns its import summary. Until it ends, other feeders
  // wait and queries see the session as it was.
  absl::StatusOr<std::vector<std::string>> ImportLog(FileSource source);

  // Never waits for a fit: it uses the last one, and starts the next on the pool.
  absl::StatusOr<std::vector<Choice>> Act(const States& states, View<bool> allowed, bool greedy);

  // Each of these reflects all batches so far.
  absl::StatusOr<Answers> Query(const Inquiry& inquiry, Job& job);
  absl::StatusOr<Policy> SavePolicy(Job& job);
  absl::StatusOr<Model> SaveModel(Job& job);

 private:
  using Clock = std::chrono::steady_clock;

  struct Producer {
    int32_t number;
    uint64_t sequence;
  };
  // A fit, and the spaces that it is of.
  struct Fitted {
    std::shared_ptr<const Estimate> estimate;
    std::shared_ptr<const Spaces> spaces;
    int64_t transitions = -1;
  };

  Session(SessionOptions options, std::unique_ptr<Trainer> trainer, Pool& pool);

  // Brings `fitted_` up to the batches applied before the call, where the learner needs that.
  absl::Status Refit(Job& job);
  void RefitInBackground();
  // With `mutex_` held. It lasts as long as that is, or as `fitted_.estimate` does.
  Learned learned() const;

  const SessionOptions options_;
  const LearnerOptions matched_;  // Those of every trainer.
  Pool& pool_;

  // Locks are taken in this order.
  std::mutex feed_mutex_;  // Held by whoever may feed `trainer_`; guards `producers_`.
  std::timed_mutex fit_mutex_;
  mutable std::mutex mutex_;  // Guards the rest.

  std::map<std::string, Producer> producers_;
  std::unique_ptr<Trainer> trainer_;
  Fitted fitted_;
  bool fitting_in_background_ = false;
  Clock::time_point next_background_fit_;
  std::mt19937_64 random_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_SESSION_H_
