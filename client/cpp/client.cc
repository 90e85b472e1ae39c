#include "markval/client.h"

#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/generic/generic_stub.h>

#include <utility>

#include "client/cpp/calls.h"

namespace markval::client {
namespace {

void PutNumbers(const v1::Numbers& all, Chunks& chunks, v1::Numbers* part) {
  part->set_name(all.name());
  chunks.Put(all.values(), part->mutable_values());
}

void PutQuestion(const v1::Question& question, Chunks& chunks, v1::Question* part) {
  chunks.Put(question.targets(), part->mutable_targets());
  using Q = v1::Question;
  for (const auto& [has, table, own] :
       {std::tuple(&Q::has_terminal_values, &Q::terminal_values, &Q::mutable_terminal_values),
        {&Q::has_feature_table, &Q::feature_table, &Q::mutable_feature_table},
        {&Q::has_state_weights, &Q::state_weights, &Q::mutable_state_weights},
        {&Q::has_initial_values, &Q::initial_values, &Q::mutable_initial_values},
        {&Q::has_reward_table, &Q::reward_table, &Q::mutable_reward_table},
        {&Q::has_stage_table, &Q::stage_table, &Q::mutable_stage_table},
        {&Q::has_draw_table, &Q::draw_table, &Q::mutable_draw_table}}) {
    if ((question.*has)()) PutTable((question.*table)(), chunks, (part->*own)());
  }
  if (question.has_probabilities())
    PutNumbers(question.probabilities(), chunks, part->mutable_probabilities());
  const auto put = [&](const auto& arrays, auto* parts) {
    for (int i = 0; i < arrays.size(); ++i)
      PutNumbers(arrays[i], chunks, i < parts->size() ? parts->Mutable(i) : parts->Add());
  };
  put(question.rewards(), part->mutable_rewards());
  put(question.varied(), part->mutable_varied());
  put(question.varied_mixture(), part->mutable_varied_mixture());
}

template <typename Response, typename Stream>
absl::StatusOr<v1::Answer> ReadAnswer(Call& call, Stream& stream,
                                      const ProgressCallback& progress) {
  std::string page;
  auto response = ReadAll<Response>(call, stream, [&](Response& part) {
    if (part.answer().has_progress() && progress) progress(part.answer().progress());
    part.mutable_answer()->clear_progress();
    page += *part.mutable_answer()->mutable_page();
  });
  if (!response.ok()) return response.status();
  response->mutable_answer()->set_page(std::move(page));
  JoinByName(*response->mutable_answer()->mutable_gradient());
  JoinByName(*response->mutable_answer()->mutable_draws());
  return std::move(*response->mutable_answer());
}

using Policies = v1::PolicyService::Stub;
using Sessions = v1::SessionService::Stub;

}  // namespace

std::string ReasonOf(const absl::Status& status) {
  return std::string(status.GetPayload("markval-reason").value_or(absl::Cord()));
}

Client::Client(const std::string& address, const Options& options)
    : Client(OpenChannel(address, options), options, IsLocal(address)) {}

Client::Client(const std::shared_ptr<grpc::Channel>& channel, Options options)
    : Client(channel, std::move(options), /*local=*/false) {}

Client::Client(const std::shared_ptr<grpc::Channel>& channel, Options options, bool local) {
  CheckNotForked().IgnoreError();  // The first call starts to watch for forks.
  const auto close = [](Connection* connection) {
    if (!CheckNotForked().ok()) return;  // It is the parent's to close.
    connection->Leave().IgnoreError();
    delete connection;
  };
  connection_.reset(new Connection{std::move(options),
                                   local,
                                   channel,
                                   {channel},
                                   {channel},
                                   {channel},
                                   {channel},
                                   {channel}},
                    close);
}

absl::Status Client::FreeScratch() const {
  const absl::Status usable = CheckNotForked();
  return usable.ok() ? connection_->Leave() : usable;
}

absl::StatusOr<v1::Answer> Client::Solve(const v1::Question& question,
                                         const ProgressCallback& progress,
                                         const std::string& save_policy) const {
  return Once(*connection_, [&](Call& call) {
    const auto stream = connection_->solver.Solve(&call);
    v1::SolveRequest request;
    *request.mutable_question() = question;
    request.set_save_policy(save_policy);
    WriteChunks(*stream, request,
                [&](Chunks& chunks) { PutQuestion(question, chunks, request.mutable_question()); });
    return ReadAnswer<v1::SolveResponse>(call, *stream, progress);
  });
}

absl::StatusOr<v1::Answer> Client::Evaluate(const v1::Question& question,
                                            const v1::PolicySource& policy,
                                            const ProgressCallback& progress) const {
  return Once(*connection_, [&](Call& call) {
    const auto stream = connection_->solver.Evaluate(&call);
    v1::EvaluateRequest request;
    *request.mutable_question() = question;
    WriteChunks(*stream, request, [&](Chunks& chunks) {
      PutQuestion(question, chunks, request.mutable_question());
      PutPolicy(policy, chunks, request.mutable_policy());
    });
    return ReadAnswer<v1::EvaluateResponse>(call, *stream, progress);
  });
}

absl::StatusOr<std::vector<v1::RunningSolve>> Client::ListSolves() const {
  const auto all =
      Unary(*connection_, connection_->solver, &v1::SolverService::Stub::ListSolves, {});
  if (!all.ok()) return all.status();
  return std::vector(all->solves().begin(), all->solves().end());
}

absl::StatusOr<v1::Policy> Client::CreatePolicy(const std::string& name,
                                                const v1::PolicySource& policy) const {
  connection_->WillCreate(name);
  return Retrying(*connection_, [&](Call& call) {
    v1::CreatePolicyResponse response;
    const auto stream = connection_->policies.CreatePolicy(&call, &response);
    v1::CreatePolicyRequest request;
    request.set_name(name);
    WriteChunks(*stream, request,
                [&](Chunks& chunks) { PutPolicy(policy, chunks, request.mutable_policy()); });
    const absl::Status status = call.Decode(stream->Finish());
    return Unless(status, response.policy());
  });
}

absl::Status Client::ExportPolicy(const std::string& name, std::ostream& file) const {
  return Once(*connection_, [&](Call& call) {
    v1::ExportPolicyRequest request;
    request.set_name(name);
    return SaveFile<v1::ExportPolicyResponse>(
        call, *connection_->policies.ExportPolicy(&call, request), file);
  });
}

absl::StatusOr<v1::Policy> Client::GetPolicy(const std::string& name) const {
  return Pick(ByName(*connection_, connection_->policies, &Policies::GetPolicy, name),
              &v1::GetPolicyResponse::policy);
}

absl::StatusOr<v1::ReadPolicyResponse> Client::ReadPolicy(const std::string& name) const {
  return Once(*connection_, [&](Call& call) {
    v1::ReadPolicyRequest request;
    request.set_name(name);
    return ReadAll<v1::ReadPolicyResponse>(call, *connection_->policies.ReadPolicy(&call, request));
  });
}

absl::StatusOr<v1::ActResponse> Client::Act(const v1::ActRequest& request) const {
  return Unary(*connection_, connection_->policies, &Policies::Act, request);
}

absl::StatusOr<std::vector<v1::Policy>> Client::ListPolicies() const {
  return AllPages<v1::Policy>(*connection_, connection_->policies, &Policies::ListPolicies,
                              [](const auto& page) -> auto& { return page.policies(); });
}

absl::Status Client::DeletePolicy(const std::string& name) const {
  return ByName(*connection_, connection_->policies, &Policies::DeletePolicy, name).status();
}

absl::StatusOr<v1::Session> Client::CreateSession(const v1::SessionSpec& spec,
                                                  const v1::PolicySource& policy,
                                                  const v1::NumberTable& feature_table,
                                                  std::span<const double> initial_weights,
                                                  const v1::LogHead& log) const {
  connection_->WillCreate(spec.name());
  return Retrying(*connection_, [&](Call& call) {
    v1::CreateSessionResponse response;
    const auto stream = connection_->sessions.CreateSession(&call, &response);
    v1::CreateSessionRequest request;
    *request.mutable_spec() = spec;
    *request.mutable_log() = log;
    WriteChunks(*stream, request, [&](Chunks& chunks) {
      PutPolicy(policy, chunks, request.mutable_policy());
      PutTable(feature_table, chunks, request.mutable_feature_table());
      chunks.Put(initial_weights, request.mutable_initial_weights());
    });
    const absl::Status status = call.Decode(stream->Finish());
    return Unless(status, response.session());
  });
}

absl::StatusOr<v1::Session> Client::GetSession(const std::string& name) const {
  return Pick(ByName(*connection_, connection_->sessions, &Sessions::GetSession, name),
              &v1::GetSessionResponse::session);
}

absl::StatusOr<std::vector<v1::Session>> Client::ListSessions() const {
  return AllPages<v1::Session>(*connection_, connection_->sessions, &Sessions::ListSessions,
                               [](const auto& page) -> auto& { return page.sessions(); });
}

absl::Status Client::DeleteSession(const std::string& name) const {
  return ByName(*connection_, connection_->sessions, &Sessions::DeleteSession, name).status();
}

absl::StatusOr<v1::ImportLogResponse> Client::ImportLog(
    const std::string& session, std::istream& file,
    const std::map<std::string, std::string>& columns, LogOptions options) const {
  const auto attempt = [&](Call& call) {
    v1::ImportLogRequest request;
    request.set_session(session);
    request.mutable_columns()->insert(columns.begin(), columns.end());
    request.set_exact_labels(options.exact_labels);
    request.set_sort(options.sort);
    v1::ImportLogResponse response;
    const absl::Status status =
        WriteFile(call, *connection_->sessions.ImportLog(&call, &response), request, file);
    return Unless(status, response);
  };
  const std::istream::pos_type start = file.tellg();
  auto imported = Once(*connection_, attempt);
  if (ReasonOf(imported.status()) != "OUT_OF_ORDER" || std::exchange(options.sort, true))
    return imported;
  file.clear();
  return start >= 0 && file.seekg(start) ? Once(*connection_, attempt) : imported;
}

absl::StatusOr<v1::TrainResponse> Client::Train(const v1::TrainRequest& request) const {
  return Once(*connection_, [&](Call& call) {
    const auto stream = connection_->sessions.Train(&call);
    v1::TrainRequest part = request;
    part.clear_policy();
    WriteChunks(*stream, part, [&](Chunks& chunks) {
      PutPolicy(request.policy(), chunks, part.mutable_policy());
    });
    return ReadAll<v1::TrainResponse>(call, *stream);
  });
}

absl::StatusOr<v1::QueryResponse> Client::Query(const v1::QueryRequest& request) const {
  return Retrying(*connection_, [&](Call& call) {
    const auto stream = connection_->sessions.Query(&call);
    v1::QueryRequest part = request;
    WriteChunks(*stream, part, [&](Chunks& chunks) {
      chunks.Put(request.state(), part.mutable_state());
      chunks.Put(request.state_vector(), part.mutable_state_vector());
      chunks.Put(request.allowed(), part.mutable_allowed());
      chunks.Put(request.chance(), part.mutable_chance());
      PutPolicy(request.against(), chunks, part.mutable_against());
    });
    return ReadAll<v1::QueryResponse>(call, *stream);
  });
}

absl::StatusOr<v1::Policy> Client::SavePolicy(const std::string& session,
                                              const std::string& name) const {
  connection_->WillCreate(name);
  return Pick(ByName(*connection_, connection_->sessions, &Sessions::SavePolicy, name, session),
              &v1::SavePolicyResponse::policy);
}

absl::StatusOr<v1::Model> Client::SaveModel(const std::string& session,
                                            const std::string& name) const {
  connection_->WillCreate(name);
  return Pick(ByName(*connection_, connection_->sessions, &Sessions::SaveModel, name, session),
              &v1::SaveModelResponse::model);
}

absl::Status Client::CheckHealth() const {
  using Message = google::protobuf::Int32Value;  // On the wire, it is both request and response.
  constexpr int kServing = 1;
  return Once(*connection_, [&](Call& call) {
    call.SetQuick();
    grpc::TemplatedGenericStub<Message, Message> stub(connection_->channel);
    grpc::CompletionQueue queue;
    const auto reader = stub.PrepareUnaryCall(&call, "/grpc.health.v1.Health/Check", {}, &queue);
    reader->StartCall();
    Message response;
    grpc::Status status;
    reader->Finish(&response, &status, &queue);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    if (!status.ok() || response.value() == kServing) return call.Decode(status);
    return absl::UnavailableError("it is not serving");
  });
}

absl::Status Client::Backup(std::ostream& file) const {
  return Once(*connection_, [&](Call& call) {
    return SaveFile<v1::BackupResponse>(call, *connection_->workspaces.Backup(&call, {}), file);
  });
}

absl::StatusOr<v1::RestoreResponse> Client::Restore(std::istream& file) const {
  return Once(*connection_, [&](Call& call) {
    v1::RestoreRequest request;
    v1::RestoreResponse response;
    const absl::Status status =
        WriteFile(call, *connection_->workspaces.Restore(&call, &response), request, file);
    return Unless(status, response);
  });
}

}  // namespace markval::client
