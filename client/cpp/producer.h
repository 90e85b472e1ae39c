#ifndef MARKVAL_CLIENT_CPP_PRODUCER_H_
#define MARKVAL_CLIENT_CPP_PRODUCER_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>

#include "client/cpp/client.h"

namespace markval::client {

// Transitions, with the columns and meaning of v1::Transitions.
struct TransitionArrays {
  std::span<const int32_t> state;
  std::span<const int32_t> action;
  std::span<const double> reward;
  std::span<const int32_t> next_state;
  std::span<const bool> terminated;
  std::span<const bool> truncated;
  std::span<const int32_t> lane;
  std::span<const double> probability;
  std::span<const double> state_vector;
  std::span<const double> next_state_vector;
};

// States to act on, with the columns and meaning of v1::StreamRequest.
struct StateArrays {
  std::span<const int32_t> state;
  std::span<const double> state_vector;
  std::span<const bool> allowed;
};

// One simulator's stream to a session. Not thread-safe: give each thread its own.
//
// A bad row is reported by the call that first hears of it, which may be a later one. The error
// has its index in its own Send and how many rows of that Send were applied. Nothing sent after it
// was applied, and the producer can be used again.
class Producer {
 public:
  Producer(const Client& client, std::string session);
  // Flushes. Call Flush first to learn of errors.
  ~Producer();
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

  // Sends arrays of any length, and blocks only while too much is unacknowledged.
  absl::Status Send(const TransitionArrays& transitions);
  // Returns once all that was sent is applied and safe.
  absl::Status Flush();
  // Chooses actions for up to 262,144 states, in 4 MiB. Greedy ones are the best known from all
  // data so far. Exploring ones never wait for a solve, and with the Send before take one round
  // trip.
  absl::StatusOr<v1::StreamResponse> Act(const StateArrays& states, bool greedy = false);

 private:
  struct Stream;

  // Sends `request_`, whose rows start at `offset` in the caller's arrays.
  absl::Status Write(size_t offset);
  // Sends `request_`, which has no transitions, and waits for its reply.
  absl::Status Ask();
  absl::Status AwaitReplies(size_t allowed_unanswered);
  // Ends the broken stream, and says why it broke.
  absl::Status Fail();

  const Client client_;
  const std::string session_;
  std::unique_ptr<Stream> stream_;
  uint64_t sequence_ = 0;
  std::deque<size_t> offsets_;  // Of the batches not yet acknowledged, which end at `sequence_`.
  size_t unanswered_ = 0;
  v1::StreamRequest request_;
  v1::StreamResponse reply_;
};

}  // namespace markval::client

#endif  // MARKVAL_CLIENT_CPP_PRODUCER_H_
