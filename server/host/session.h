#ifndef MARKVAL_SERVER_HOST_SESSION_H_
#define MARKVAL_SERVER_HOST_SESSION_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/core/learn/learner.h"

namespace markval {

// The fields mean what they do in SessionSpec, in session.proto.
struct SessionOptions {
  int32_t states = 0;
  int32_t actions = 0;
  LearnerOptions learner;  // Its policy is not yet matched to the session.
  double epsilon = 0.1;
  uint64_t seed = 0;
};

// One learner and its spaces, shared by any number of streams and queries. Thread-safe: callers
// take turns, each on its own thread, so nothing on the pool can delay them. Fits run outside the
// turn.
class Session : public std::enable_shared_from_this<Session> {
 public:
  struct Info {
    SessionOptions options;  // With the current sizes.
    int64_t transitions = 0;
    int64_t episodes = 0;
  };
  struct Choice {
    int32_t action;
    double probability;
  };
  struct Answers {
    std::vector<Knowledge> states;
    bool controls;
    std::shared_ptr<const Spaces> spaces;
  };
  // Passes each piece of a file to its argument, and stops at the first error.
  using FileSource =
      absl::FunctionRef<absl::Status(absl::FunctionRef<absl::Status(std::string_view)>)>;

  static absl::StatusOr<std::shared_ptr<Session>> Create(SessionOptions options, Pool& pool);

  Info info() const;

  // Applies a batch whole or not at all, unless `producer` has sent this `sequence` before. Returns
  // the producer's last sequence number. A batch with no producer is always applied.
  absl::StatusOr<uint64_t> Feed(const std::string& producer, uint64_t sequence, const Batch& batch);

  // Applies a log whole or not at all, and returns its import summary. Until it ends, other feeders
  // wait and queries see the session as it was.
  absl::StatusOr<std::vector<std::string>> ImportLog(FileSource source);

  // Never waits for a fit: it uses the last one, and starts the next on the pool.
  absl::StatusOr<std::vector<Choice>> Act(View<int32_t> states, bool greedy);

  // What all batches so far say about `states`, or about every state if there is no list.
  absl::StatusOr<Answers> Query(std::optional<View<int32_t>> states, Job& job);

 private:
  using Clock = std::chrono::steady_clock;

  // All that batches change.
  struct State {
    std::shared_ptr<const Spaces> spaces;
    std::unique_ptr<Learner> learner;
    int64_t transitions = 0;
    int64_t episodes = 0;
  };

  Session(SessionOptions options, State state, Pool& pool);

  absl::Status Apply(State& state, const Batch& batch) const;
  // Brings `fitted_` up to the batches applied before the call, where the learner needs that.
  absl::Status Refit(Job& job);
  void RefitInBackground();
  const Estimate* estimate() const;
  absl::StatusOr<Choice> Choose(int32_t state, bool greedy);

  const SessionOptions options_;
  Pool& pool_;

  // Locks are taken in this order.
  std::mutex feed_mutex_;  // Held by whoever may change `state_`; guards `sequences_`.
  std::timed_mutex fit_mutex_;
  mutable std::mutex mutex_;  // Guards the rest.

  std::map<std::string, uint64_t> sequences_;
  State state_;
  std::shared_ptr<const Estimate> fitted_;
  int64_t fitted_transitions_ = -1;
  bool fitting_in_background_ = false;
  Clock::time_point next_background_fit_;
  std::mt19937_64 random_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_SESSION_H_
