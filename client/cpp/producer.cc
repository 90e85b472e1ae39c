#include "markval/producer.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/connection.h"
#include "proto/chunks.h"

namespace markval::client {
namespace {

// Small enough that the batches under way stay in cache at both ends.
constexpr size_t kBatchRows = 8192;
constexpr uint64_t kBatchesToAReply = 32;
constexpr size_t kMostRepliesDue = 2;
constexpr size_t kMostKeptBytes = 128 << 20;

absl::Status CheckSizes(const TransitionArrays& arrays) {
  const size_t size = arrays.action.size();
  const auto fits = [size](const auto&... column) {
    return ((column.empty() || column.size() == size) && ...);
  };
  const size_t numbers = arrays.state_vector.size();
  const size_t indices = numbers == 0 && arrays.observation.empty() ? size : 0;
  if (arrays.state.size() == indices && arrays.next_state.size() == indices &&
      (size == 0 ? numbers : numbers % size) == 0 && arrays.next_state_vector.size() == numbers &&
      fits(arrays.reward, arrays.terminated, arrays.truncated, arrays.lane, arrays.probability,
           arrays.observation)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("action has ", size, " entries; every other column must have as many rows"));
}

absl::Status Reworded(const absl::Status& status, const std::string& text) {
  absl::Status reworded(status.code(), text);
  reworded.SetPayload("markval-reason", absl::Cord(absl::string_view(ReasonOf(status))));
  return reworded;
}

}  // namespace

struct Producer::Stream {
  explicit Stream(Connection& connection)
      : call(connection), messages(connection.sessions.Stream(&call)) {}

  Call call;
  std::unique_ptr<grpc::ClientReaderWriter<v1::StreamRequest, v1::StreamResponse>> messages;
  uint64_t sent = 0;  // The last batch.
  size_t due = 0;
};

Producer::Producer(const Client& client, std::string session)
    : client_(client), session_(std::move(session)), name_(NewId()) {}

Producer::~Producer() {
  if (!CheckNotForked().ok()) {
    std::ignore = stream_.release();  // It is the parent's to close.
  } else if (Flush().ok() && stream_) {
    stream_->messages->WritesDone();
    stream_->messages->Finish();
  }
}

absl::Status Producer::Send(const TransitionArrays& transitions) {
  absl::Status status = CheckNotForked();
  status.Update(CheckSizes(transitions));
  if (!status.ok() || transitions.action.empty()) return status;
  const size_t dimension = transitions.state_vector.size() / transitions.action.size();
  Chunks chunks(std::max<size_t>(kBatchRows / (1 + dimension / 2), 1));
  size_t taken = 0;
  uint64_t issued = sequence_;
  do {
    if (kept_bytes_ > kMostKeptBytes) status = Flush();
    if (!status.ok()) break;
    if (spare_.empty()) spare_.emplace_back();
    Kept& kept = kept_.emplace_back(std::move(spare_.back()), chunks.first_row());
    spare_.pop_back();
    v1::Transitions& batch = *kept.request.mutable_transitions();
    chunks.Put(transitions.state, batch.mutable_state());
    chunks.Put(transitions.action, batch.mutable_action());
    chunks.Put(transitions.reward, batch.mutable_reward());
    chunks.Put(transitions.next_state, batch.mutable_next_state());
    chunks.Put(transitions.terminated, batch.mutable_terminated());
    chunks.Put(transitions.truncated, batch.mutable_truncated());
    chunks.Put(transitions.lane, batch.mutable_lane());
    chunks.Put(transitions.probability, batch.mutable_probability());
    chunks.Put(transitions.observation, batch.mutable_observation());
    chunks.Put(transitions.state_vector, dimension, batch.mutable_state_vector());
    chunks.Put(transitions.next_state_vector, dimension, batch.mutable_next_state_vector());
    kept.request.set_sequence(issued = ++sequence_);
    kept.request.set_quiet(sequence_ % kBatchesToAReply != 0);
    kept.request.set_hurry(true);
    kept_bytes_ += kept.bytes = sizeof batch + kept.request.ByteSizeLong();
    taken += batch.action_size();
    status = Deliver(nullptr, kMostRepliesDue);
  } while (status.ok() && chunks.Next());
  if (status.ok() || sequence_ != issued) return status;
  return Reworded(status, absl::StrCat(status.message(), "; the first ", taken,
                                       " rows of this call are kept, to be sent by the next"));
}

absl::Status Producer::Flush() {
  return kept_.empty() ? absl::OkStatus() : Deliver(&v1::StreamRequest::default_instance(), 0);
}

absl::StatusOr<v1::StreamResponse> Producer::Act(const StateArrays& states, bool greedy) {
  if (greedy) {  // A query brings the session's solve up to date.
    v1::QueryRequest nothing;
    nothing.set_session(session_);
    absl::Status ready = Flush();
    if (ready.ok()) ready = client_.Query(nothing).status();
    if (!ready.ok()) return ready;
  }
  v1::StreamRequest request;
  request.mutable_act_on()->Add(states.state.begin(), states.state.end());
  request.mutable_act_on_vector()->Add(states.state_vector.begin(), states.state_vector.end());
  request.mutable_act_in_lane()->Add(states.lane.begin(), states.lane.end());
  request.mutable_allowed()->Add(states.allowed.begin(), states.allowed.end());
  request.set_greedy(greedy);
  if (absl::Status status = Deliver(&request, 0); !status.ok()) return status;
  return reply_;
}

absl::StatusOr<v1::StreamResponse> Producer::Beliefs(std::span<const int32_t> lanes) {
  v1::StreamRequest request;
  request.mutable_act_in_lane()->Add(lanes.begin(), lanes.end());
  request.set_beliefs(true);
  if (absl::Status status = Deliver(&request, 0); !status.ok()) return status;
  return reply_;
}

absl::Status Producer::Deliver(const v1::StreamRequest* question, size_t due) {
  if (absl::Status usable = CheckNotForked(); !usable.ok()) return usable;
  Patience patience(*client_.connection_);
  // Only a reply shows that a new stream works.
  for (; !TryToDeliver(question, due); due = 0) {
    if (absl::Status status = Fail(); !patience.Retry(status)) return status;
    if (question == nullptr) question = &v1::StreamRequest::default_instance();
  }
  return absl::OkStatus();
}

bool Producer::TryToDeliver(const v1::StreamRequest* question, size_t due) {
  const auto read = [&](size_t most) {
    for (; stream_->due > most; --stream_->due) {
      if (!stream_->messages->Read(&reply_)) return false;
      client_.connection_->reached = true;
      for (; !kept_.empty() && kept_.front().request.sequence() <= reply_.safe_sequence();
           kept_.pop_front()) {
        kept_bytes_ -= kept_.front().bytes;
        if (spare_.size() < 4 * kBatchesToAReply)
          spare_.push_back(std::move(kept_.front().request));
      }
    }
    return true;
  };
  const auto write = [&](const v1::StreamRequest& request) {
    stream_->due += request.quiet() ? 0 : 1;
    // After a failed write, reading on ends with the cause.
    if (!stream_->messages->Write(request)) stream_->due = SIZE_MAX;
    return read(kMostRepliesDue);
  };
  if (!stream_) {
    stream_ = std::make_unique<Stream>(*client_.connection_);
    v1::StreamRequest first;
    first.set_session(session_);
    first.set_producer(name_);
    first.set_quiet(true);
    if (!write(first)) return false;
  }
  while (!kept_.empty() && stream_->sent < sequence_) {
    stream_->sent = std::max(stream_->sent, sequence_ - kept_.size()) + 1;
    if (!write(kept_.rbegin()[sequence_ - stream_->sent].request)) return false;
  }
  return (question == nullptr || write(*question)) && read(due);
}

absl::Status Producer::Fail() {
  absl::Status status = stream_->call.Decode(stream_->messages->Finish());
  stream_.reset();
  // A server that stops cancels the calls that outlast its deadline.
  if (status.ok() || absl::IsCancelled(status))
    status = absl::UnavailableError("the server ended the stream");
  const auto last = status.GetPayload("markval-sequence");
  if (!last) return status;  // The server alone decides that batches are to be given up.
  const uint64_t applied = std::stoull(std::string(*last));
  size_t offset = 0;
  for (; !kept_.empty() && kept_.back().request.sequence() > applied; kept_.pop_back()) {
    offset = kept_.back().offset;
    kept_bytes_ -= kept_.back().bytes;
  }
  sequence_ = applied;
  if (applied == 0) name_ = NewId();  // A namesake that is restored may know the old one.
  const auto row = status.GetPayload("markval-row");
  if (!row) return status;
  return Reworded(status, absl::StrCat("row ", offset + std::stoull(std::string(*row)), ": ",
                                       status.message(), "; ", offset,
                                       " rows of that call were applied, and nothing sent since"));
}

}  // namespace markval::client
