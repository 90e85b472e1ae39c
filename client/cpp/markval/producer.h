#ifndef MARKVAL_PRODUCER_H_
#define MARKVAL_PRODUCER_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "markval/client.h"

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
  std::span<const int32_t> observation;
};

// States to act on, with the columns and meaning of v1::StreamRequest.
struct StateArrays {
  std::span<const int32_t> state;
  std::span<const double> state_vector;
  std::span<const bool> allowed;
  std::span<const int32_t> lane;
};

// One simulator's stream to a session. Not thread-safe: give each thread its own.
//
// It keeps each batch until the server has it safe, and sends it again after a restart. If the
// server stays away past the client's timeout, the call fails with UNAVAILABLE; a later one sends
// what is kept.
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

  // The beliefs of some lanes in a session with a POMDP, one after another.
  absl::StatusOr<v1::StreamResponse> Beliefs(std::span<const int32_t> lanes);

 private:
  struct Stream;

  struct Kept {
    v1::StreamRequest request;
    size_t offset;  // Of its rows in the caller's arrays.
    size_t bytes;
  };

  // Sends the kept batches that this stream has not had, and then `question` if it is not null. It
  // returns when no more than so many replies are due.
  absl::Status Deliver(const v1::StreamRequest* question, size_t due);
  bool TryToDeliver(const v1::StreamRequest* question, size_t due);
  // Ends the broken stream, says why it broke, and forgets the batches that were refused.
  absl::Status Fail();

  const Client client_;
  const std::string session_;
  std::string name_;
  std::unique_ptr<Stream> stream_;
  uint64_t sequence_ = 0;
  std::deque<Kept> kept_;  // They end at `sequence_`.
  size_t kept_bytes_ = 0;
  std::vector<v1::StreamRequest> spare_;  // Their memory is used again.
  v1::StreamResponse reply_;
};

}  // namespace markval::client

#endif  // MARKVAL_PRODUCER_H_
