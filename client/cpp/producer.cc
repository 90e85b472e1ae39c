#include "client/cpp/producer.h"

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/connection.h"
#include "proto/chunks.h"

namespace markval::client {
namespace {

// Small enough that the batches under way stay in cache at both ends.
constexpr size_t kBatchRows = 8192;
constexpr uint64_t kBatchesToAReply = 32;
constexpr size_t kMostUnanswered = 2;

}  // namespace

struct Producer::Stream {
  explicit Stream(Connection& connection)
      : call(connection), messages(connection.sessions.Stream(&call)) {}

  Call call;
  std::unique_ptr<grpc::ClientReaderWriter<v1::StreamRequest, v1::StreamResponse>> messages;
};

Producer::Producer(const Client& client, std::string session)
    : client_(client), session_(std::move(session)) {}

Producer::~Producer() {
  if (Flush().ok() && stream_) {
    stream_->messages->WritesDone();
    stream_->messages->Finish();
  }
}

absl::Status Producer::Send(const TransitionArrays& transitions) {
  const size_t size = transitions.reward.size();
  const auto fits = [size](const auto& column) { return column.empty() || column.size() == size; };
  const size_t numbers = transitions.state_vector.size();
  const size_t dimension = size == 0 ? 0 : numbers / size;
  const size_t indices = numbers == 0 ? size : 0;
  if (transitions.state.size() != indices || transitions.next_state.size() != indices ||
      numbers != size * dimension || transitions.next_state_vector.size() != numbers ||
      transitions.action.size() != size || !fits(transitions.terminated) ||
      !fits(transitions.truncated) || !fits(transitions.lane) || !fits(transitions.probability)) {
    return absl::InvalidArgumentError(
        absl::StrCat("reward has ", size, " entries; every other column must have as many rows"));
  }
  Chunks chunks(std::max<size_t>(kBatchRows / (1 + dimension / 2), 1));
  do {
    request_.Clear();
    v1::Transitions& batch = *request_.mutable_transitions();
    chunks.Put(transitions.state, batch.mutable_state());
    chunks.Put(transitions.action, batch.mutable_action());
    chunks.Put(transitions.reward, batch.mutable_reward());
    chunks.Put(transitions.next_state, batch.mutable_next_state());
    chunks.Put(transitions.terminated, batch.mutable_terminated());
    chunks.Put(transitions.truncated, batch.mutable_truncated());
    chunks.Put(transitions.lane, batch.mutable_lane());
    chunks.Put(transitions.probability, batch.mutable_probability());
    chunks.Put(transitions.state_vector, dimension, batch.mutable_state_vector());
    chunks.Put(transitions.next_state_vector, dimension, batch.mutable_next_state_vector());
    if (absl::Status status = Write(chunks.first_row()); !status.ok()) return status;
  } while (chunks.Next());
  return absl::OkStatus();
}

absl::Status Producer::Flush() {
  if (offsets_.empty()) return absl::OkStatus();
  request_.Clear();
  return Ask();
}

absl::StatusOr<v1::StreamResponse> Producer::Act(const StateArrays& states, bool greedy) {
  if (greedy) {  // A query brings the session's solve up to date.
    v1::QueryRequest nothing;
    nothing.set_session(session_);
    absl::Status ready = Flush();
    if (ready.ok()) ready = client_.Query(nothing).status();
    if (!ready.ok()) return ready;
  }
  request_.Clear();
  request_.mutable_act_on()->Add(states.state.begin(), states.state.end());
  request_.mutable_act_on_vector()->Add(states.state_vector.begin(), states.state_vector.end());
  request_.mutable_allowed()->Add(states.allowed.begin(), states.allowed.end());
  request_.set_greedy(greedy);
  if (absl::Status status = Ask(); !status.ok()) return status;
  return reply_;
}

absl::Status Producer::Ask() {
  const absl::Status status = Write(0);
  return status.ok() ? AwaitReplies(0) : status;
}

absl::Status Producer::Write(size_t offset) {
  if (!stream_) {
    stream_ = std::make_unique<Stream>(*client_.connection_);
    std::random_device random;
    request_.set_session(session_);
    request_.set_producer(absl::StrCat(random(), "-", random(), "-", random()));
    sequence_ = 0;
  }
  if (request_.has_transitions()) {
    request_.set_sequence(++sequence_);
    request_.set_quiet(sequence_ % kBatchesToAReply != 0);
    offsets_.push_back(offset);
  }
  if (!request_.quiet()) ++unanswered_;
  // After a failed write, reading on ends with the cause.
  if (!stream_->messages->Write(request_)) unanswered_ = SIZE_MAX;
  return AwaitReplies(kMostUnanswered);
}

absl::Status Producer::AwaitReplies(size_t allowed_unanswered) {
  for (; unanswered_ > allowed_unanswered; --unanswered_) {
    if (!stream_->messages->Read(&reply_)) return Fail();
    while (offsets_.size() > sequence_ - reply_.safe_sequence()) offsets_.pop_front();
  }
  return absl::OkStatus();
}

absl::Status Producer::Fail() {
  absl::Status status = stream_->call.Decode(stream_->messages->Finish());
  const std::deque<size_t> offsets = std::exchange(offsets_, {});
  stream_.reset();
  unanswered_ = 0;
  const auto row = status.GetPayload("markval-row");
  const auto batch = status.GetPayload("markval-sequence");
  if (!row || !batch || *batch == "0") return status;
  const size_t applied = offsets.rbegin()[sequence_ - std::stoull(std::string(*batch))];
  absl::Status placed(
      status.code(),
      absl::StrCat("row ", applied + std::stoull(std::string(*row)), ": ", status.message(), "; ",
                   applied, " rows of that call were applied, and nothing sent since"));
  placed.SetPayload("markval-reason", absl::Cord(ReasonOf(status)));
  return placed;
}

}  // namespace markval::client
