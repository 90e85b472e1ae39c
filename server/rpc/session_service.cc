#include <utility>

#include "markval/v1/session.grpc.pb.h"
#include "server/rpc/columns.h"
#include "server/rpc/policy_upload.h"
#include "server/rpc/resources.h"
#include "server/rpc/services.h"

namespace markval {
namespace {

using grpc::ServerContext;

constexpr size_t kMaxProducerBytes = 128;
// Keeps the reply to one request under gRPC's limit.
constexpr int kMaxStatesToActOn = 1 << 18;

absl::StatusOr<SessionOptions> Decode(const v1::SessionSpec& spec) {
  if (!spec.has_gamma()) return Error(kBadOption, "there is no discount: give gamma");
  SessionOptions options{
      .states = spec.states(),
      .actions = spec.actions(),
      .learner = {.method = spec.method(), .gamma = spec.gamma(), .minimize = spec.minimize()},
      .seed = spec.seed()};
  if (spec.has_step_size()) options.learner.step_size = spec.step_size();
  if (spec.has_epsilon()) options.epsilon = spec.epsilon();
  return options;
}

Batch Decode(const v1::Transitions& batch) {
  return {ViewOf(batch.state()),      ViewOf(batch.action()),     ViewOf(batch.reward()),
          ViewOf(batch.next_state()), ViewOf(batch.terminated()), ViewOf(batch.truncated()),
          ViewOf(batch.lane()),       ViewOf(batch.probability())};
}

void Describe(const std::string& name, const Session& session, v1::Session* message) {
  const Session::Info info = session.info();
  const LearnerOptions& learner = info.options.learner;
  v1::SessionSpec& spec = *message->mutable_spec();
  spec.set_name(name);
  spec.set_states(info.options.states);
  spec.set_actions(info.options.actions);
  spec.set_method(learner.method);
  spec.set_gamma(learner.gamma);
  if (learner.step_size) spec.set_step_size(*learner.step_size);
  spec.set_epsilon(info.options.epsilon);
  spec.set_minimize(learner.minimize);
  spec.set_seed(info.options.seed);
  message->set_transitions(info.transitions);
  message->set_episodes(info.episodes);
}

// Fills in the reply to one request of a stream. Its `safe_sequence` carries over.
absl::Status Step(Session& session, const std::string& producer, const v1::StreamRequest& request,
                  v1::StreamResponse& response) {
  if (request.act_on_size() > kMaxStatesToActOn) {
    return Error(kOverLimit, "act_on has {} entries; the limit is {} a request",
                 request.act_on_size(), kMaxStatesToActOn);
  }
  if (request.has_transitions()) {
    ASSIGN_OR_RETURN(const uint64_t safe,
                     session.Feed(producer, request.sequence(), Decode(request.transitions())));
    response.set_safe_sequence(safe);
  }
  response.clear_action();
  response.clear_probability();
  if (request.act_on().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto choices, session.Act(ViewOf(request.act_on()), request.greedy()));
  for (const auto [action, probability] : choices) {
    response.add_action(action);
    response.add_probability(probability);
  }
  return absl::OkStatus();
}

class SessionService final : public v1::SessionService::Service {
 public:
  explicit SessionService(Host& host) : host_(host), sessions_(host.sessions(), Describe) {}

  grpc::Status CreateSession(ServerContext* context,
                             grpc::ServerReader<v1::CreateSessionRequest>* reader,
                             v1::CreateSessionResponse* response) override {
    return Handle(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::CreateSessionRequest>(context, reader);
      const v1::SessionSpec spec = requests.first().spec();
      RETURN_IF_ERROR(host_.sessions().CheckFree(workspace, spec.name()));
      ASSIGN_OR_RETURN(SessionOptions options, Decode(spec));
      PolicyUpload upload;
      RETURN_IF_ERROR(
          requests.ForEach([&](const auto& request) { return upload.Add(request.policy()); }));
      ASSIGN_OR_RETURN(options.learner.policy, std::move(upload).Finish(host_, workspace));
      ASSIGN_OR_RETURN(const auto session, Session::Create(std::move(options), host_.pool()));
      return sessions_.Add(workspace, spec.name(), session, response->mutable_session());
    });
  }

  grpc::Status GetSession(ServerContext* context, const v1::GetSessionRequest* request,
                          v1::GetSessionResponse* response) override {
    return sessions_.Get(context, request->name(), response->mutable_session());
  }

  grpc::Status ListSessions(ServerContext* context, const v1::ListSessionsRequest* request,
                            v1::ListSessionsResponse* response) override {
    return sessions_.List(context, request->page(), response->mutable_sessions(),
                          response->mutable_next_page_token());
  }

  grpc::Status DeleteSession(ServerContext* context, const v1::DeleteSessionRequest* request,
                             v1::DeleteSessionResponse* /*response*/) override {
    return sessions_.Delete(context, request->name());
  }

  grpc::Status Stream(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::StreamResponse, v1::StreamRequest>* stream) override {
    return Handle(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::StreamRequest>(context, stream);
      const std::string name = requests.first().session();
      const std::string producer = requests.first().producer();
      if (producer.size() > kMaxProducerBytes) {
        return Error(kBadOption, "producer has {} bytes; the limit is {}", producer.size(),
                     kMaxProducerBytes);
      }
      // An idle stream must not keep a deleted session alive, nor feed its namesake.
      ASSIGN_OR_RETURN(const std::weak_ptr<Session> joined, host_.sessions().Get(workspace, name));
      v1::StreamResponse response;
      return requests.ForEach([&](const v1::StreamRequest& request) -> absl::Status {
        ASSIGN_OR_RETURN(const auto session, host_.sessions().Get(workspace, name));
        if (session != joined.lock()) {
          return Error(kNotFound, "the session {} that this stream joined was deleted",
                       Quote(name));
        }
        if (absl::Status status = Step(*session, producer, request, response); !status.ok()) {
          context->AddTrailingMetadata("markval-sequence", std::to_string(request.sequence()));
          return status;
        }
        return request.quiet() ? absl::OkStatus() : Send(stream, response);
      });
    });
  }

  grpc::Status ImportLog(ServerContext* context, grpc::ServerReader<v1::ImportLogRequest>* reader,
                         v1::ImportLogResponse* response) override {
    return Handle(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::ImportLogRequest>(context, reader);
      const std::string name = requests.first().session();
      ASSIGN_OR_RETURN(const auto session, host_.sessions().Get(workspace, name));
      const auto file = [&](absl::FunctionRef<absl::Status(std::string_view)> feed) {
        return requests.ForEach([&](const auto& request) { return feed(request.file()); });
      };
      ASSIGN_OR_RETURN(const auto notes, session->ImportLog(file));
      response->mutable_notes()->Assign(notes.begin(), notes.end());
      Describe(name, *session, response->mutable_session());
      return absl::OkStatus();
    });
  }

  grpc::Status Query(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::QueryResponse, v1::QueryRequest>* stream) override {
    return Handle(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::QueryRequest>(context, stream);
      const bool all = requests.first().all_states();
      ASSIGN_OR_RETURN(const auto session,
                       host_.sessions().Get(workspace, requests.first().session()));
      Array<int32_t> states;
      RETURN_IF_ERROR(requests.ForEach([&](const v1::QueryRequest& request) {
        Append(states, ViewOf(request.state()));
        return absl::OkStatus();
      }));
      Job job(host_.pool(), [&] { return context->IsCancelled(); });
      ASSIGN_OR_RETURN(
          const Session::Answers answers,
          session->Query(all ? std::nullopt : std::optional<View<int32_t>>(states), job));
      v1::QueryResponse response;
      Chunks chunks;
      do {
        chunks.Put(answers.states, response.mutable_values(), &Knowledge::value);
        chunks.Put(answers.states, response.mutable_coverage(), &Knowledge::coverage);
        if (answers.controls)
          chunks.Put(answers.states, response.mutable_policy(), &Knowledge::action);
        if (all) PutLabels(*answers.spaces, chunks, response.mutable_labels());
        RETURN_IF_ERROR(Send(stream, response));
      } while (chunks.Next());
      return absl::OkStatus();
    });
  }

 private:
  Host& host_;
  Resources<Session, v1::Session> sessions_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSessionService(Host& host) {
  return std::make_unique<SessionService>(host);
}

}  // namespace markval
