#include "server/rpc/session_stream.h"

#include <deque>

#include "server/rpc/call.h"
#include "server/rpc/columns.h"

namespace markval {
namespace {

constexpr size_t kMaxProducerBytes = 128;

learn::Batch Decode(const v1::Transitions& batch, size_t dimension) {
  return {{ViewOf(batch.state()), ViewOf(batch.state_vector()), dimension},
          ViewOf(batch.action()),
          ViewOf(batch.reward()),
          {ViewOf(batch.next_state()), ViewOf(batch.next_state_vector()), dimension},
          ViewOf(batch.terminated()),
          ViewOf(batch.truncated()),
          ViewOf(batch.lane()),
          ViewOf(batch.probability()),
          ViewOf(batch.observation())};
}

// One producer's side of a stream.
class Conversation {
 public:
  Conversation(Session& session, std::string producer, absl::Status may_write,
               Journal::Cancel cancelled)
      : producer_(std::move(producer)),
        may_write_(std::move(may_write)),
        cancelled_(std::move(cancelled)),
        fence_(session.Join(producer_)),
        unsafe_{session.Applied(producer_)} {}

  const v1::StreamResponse& reply() const { return reply_; }

  absl::Status Step(Session& session, const v1::StreamRequest& request) {
    const States states{ViewOf(request.act_on()), ViewOf(request.act_on_vector()),
                        session.dimension()};
    const View<int32_t> lanes = ViewOf(request.act_in_lane());
    const bool given = !states.index.empty() || !states.numbers.empty();
    if (given && !lanes.empty())
      return Error(kBadBatch, "give states to act on or lanes, and not both");
    RETURN_IF_ERROR(CheckStatesToActOn(given ? states : States{lanes}));
    if (request.beliefs() && lanes.size() * session.dimension() > kMostInAReply)
      return Error(kOverLimit, "the beliefs would have more than {} numbers", kMostInAReply);
    if (request.has_transitions()) {
      RETURN_IF_ERROR(may_write_);
      if (!request.transitions().holding_time().empty())
        return Error(kBadBatch,
                     "the batch has holding times, and sessions learn only in discrete time");
      ASSIGN_OR_RETURN(const auto receipt,
                       session.Feed(producer_, request.sequence(),
                                    Decode(request.transitions(), session.dimension()), cancelled_,
                                    fence_.get()));
      if (unsafe_.empty() || receipt.ticket == 0 || receipt.ticket > unsafe_.back().ticket)
        unsafe_.push_back(receipt);
    }
    reply_.clear_action();
    reply_.clear_probability();
    reply_.clear_belief();
    if (given) {
      RETURN_IF_ERROR(Act(session, states, request));
    } else if (!lanes.empty()) {
      ASSIGN_OR_RETURN(const StateList beliefs, session.Beliefs(producer_, lanes));
      if (request.beliefs())
        reply_.mutable_belief()->Assign(beliefs.numbers.begin(), beliefs.numbers.end());
      if (!request.beliefs()) RETURN_IF_ERROR(Act(session, beliefs.view(), request));
    } else if (!request.quiet() && !request.hurry()) {
      RETURN_IF_ERROR(AwaitAll(session));
    }
    for (; !unsafe_.empty() && session.Safe(unsafe_.front()); unsafe_.pop_front())
      reply_.set_safe_sequence(unsafe_.front().sequence);
    return absl::OkStatus();
  }

  absl::Status AwaitAll(const Session& session) const {
    return unsafe_.empty() ? absl::OkStatus() : session.Await(unsafe_.back(), cancelled_);
  }

  // The number of the producer's last batch, to which no stream that is open now will add.
  uint64_t Close(Session& session) {
    if (may_write_.ok()) *fence_ = true;
    return session.Applied(producer_).sequence;
  }

 private:
  absl::Status Act(Session& session, const States& states, const v1::StreamRequest& request) {
    if (request.keep_up()) RETURN_IF_ERROR(session.KeepUp(cancelled_));
    const auto choices = session.Act(states, ViewOf(request.allowed()), request.greedy());
    // The batch was applied, so this is no row of it.
    if (!choices.ok())
      return Prefixed(fmt::format("state {} to act on", RowOf(choices.status()).value_or(0)),
                      choices.status());
    PutChoices(*choices, reply_);
    return absl::OkStatus();
  }

  const std::string producer_;
  const absl::Status may_write_;
  const Journal::Cancel cancelled_;
  const std::shared_ptr<Session::Fence> fence_;
  std::deque<Session::Receipt> unsafe_;
  v1::StreamResponse reply_;
};

}  // namespace

absl::Status ServeStream(Host& host, const Gate& gate, const std::string& workspace,
                         grpc::ServerContext& context,
                         grpc::ServerReaderWriter<v1::StreamResponse, v1::StreamRequest>& stream) {
  auto requests = ReadRequests<v1::StreamRequest>(&context, &stream);
  requests.AllowIdling();
  const std::string name = requests.first().session();
  const std::string producer = requests.first().producer();
  if (producer.size() > kMaxProducerBytes)
    return Error(kBadOption, "producer has {} bytes; the limit is {}", producer.size(),
                 kMaxProducerBytes);
  // This trailer has the client give up its batches after `last`. Without it, they are all kept.
  const auto give_up = [&](uint64_t last, const absl::Status& status) {
    context.AddTrailingMetadata("markval-sequence", std::to_string(last));
    return status;
  };
  auto first = host.sessions().Get(workspace, name);
  if (!first.ok())
    return absl::IsNotFound(first.status()) ? give_up(0, first.status()) : first.status();
  Conversation conversation(**first, producer, gate.CheckWrite(context, workspace),
                            [&] { return context.IsCancelled(); });
  // An idle stream must not keep a deleted session alive, nor feed its namesake.
  const std::weak_ptr<Session> joined = std::exchange(*first, nullptr);
  const absl::Status status =
      requests.ForEach([&](const v1::StreamRequest& request) -> absl::Status {
        ASSIGN_OR_RETURN(const auto session, host.sessions().Get(workspace, name));
        if (session != joined.lock())
          return Error(kNotFound, "the session {} that this stream joined was deleted",
                       Quote(name));
        RETURN_IF_ERROR(conversation.Step(*session, request));
        return request.quiet() ? absl::OkStatus() : Send(&stream, conversation.reply());
      });
  const auto session = joined.lock();
  if (absl::IsNotFound(status)) return give_up(0, status);
  if (!session) return status;
  if (status.ok()) return conversation.AwaitAll(*session);
  // The client keeps its batches through a fault that is the server's, and may pass.
  if (absl::IsDataLoss(status) || absl::IsCancelled(status) || absl::IsUnavailable(status) ||
      (absl::IsResourceExhausted(status) && !RowOf(status)))
    return status;
  return give_up(conversation.Close(*session), status);
}

}  // namespace markval
