#include "markval/client.h"

#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/generic/generic_stub.h>

#include <utility>

#include "client/cpp/connection.h"
#include "proto/chunks.h"

namespace markval::client {
namespace {

template <typename Stub, typename Request, typename Response>
using UnaryMethod = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

// Gives `attempt` a new call.
template <typename Attempt>
auto Once(const Connection& connection, const Attempt& attempt)
    -> std::invoke_result_t<Attempt, Call&> {
  if (absl::Status usable = CheckNotForked(); !usable.ok()) return usable;
  Call call(connection);
  return attempt(call);
}

// Repeats `attempt` while the server is away. Its calls share an id, so that what one has created
// the next will find.
template <typename Attempt>
auto Retrying(const Connection& connection, const Attempt& attempt) {
  const std::string id = NewId();
  for (Patience patience(connection);;) {
    auto result = Once(connection, [&](Call& call) {
      call.AddMetadata("markval-request", id);
      return attempt(call);
    });
    if (!patience.Retry(result.status())) return result;
  }
}

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Unary(const Connection& connection, Stub& stub,
                               UnaryMethod<Stub, Request, Response> method,
                               const Request& request) {
  return Retrying(connection, [&](Call& call) -> absl::StatusOr<Response> {
    // Saving waits for a solve.
    if constexpr (!requires { request.session(); }) call.SetQuick();
    Response response;
    const absl::Status status = call.Decode((stub.*method)(&call, request, &response));
    if (!status.ok()) return status;
    return response;
  });
}

// A call whose request is just a name, and that of a session if it has room for one.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> ByName(const Connection& connection, Stub& stub,
                                UnaryMethod<Stub, Request, Response> method,
                                const std::string& name, const std::string& session = "") {
  Request request;
  request.set_name(name);
  if constexpr (requires { request.session(); }) request.set_session(session);
  return Unary(connection, stub, method, request);
}

template <typename Item, typename Stub, typename Request, typename Response, typename Items>
absl::StatusOr<std::vector<Item>> AllPages(const Connection& connection, Stub& stub,
                                           UnaryMethod<Stub, Request, Response> method,
                                           const Items& items) {
  std::vector<Item> all;
  Request request;
  do {
    const absl::StatusOr<Response> page = Unary(connection, stub, method, request);
    if (!page.ok()) return page.status();
    all.insert(all.end(), items(*page).begin(), items(*page).end());
    request.mutable_page()->set_token(page->next_page_token());
  } while (!request.page().token().empty());
  return all;
}

// Writes `request` again and again, with the parts that `fill` deals into it, and closes the
// stream. What else the request holds is sent once.
template <typename Stream, typename Request, typename Fill>
void WriteChunks(Stream& stream, Request& request, const Fill& fill) {
  for (Chunks chunks;; request.Clear()) {
    fill(chunks);
    if (!chunks.Next()) return stream.WriteLast(request, grpc::WriteOptions());
    if (!stream.Write(request)) return;
  }
}

template <typename Stream, typename Request>
absl::Status WriteFile(Call& call, Stream& stream, Request& request, std::istream& file) {
  for (bool open = true; open && file; request.Clear()) {
    std::string& bytes = *request.mutable_file();
    bytes.resize(Chunks::kBytes);
    bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
    open = stream.Write(request);
  }
  if (file.bad() || (file.fail() && !file.eof())) {
    call.TryCancel();
    stream.Finish();
    return absl::InvalidArgumentError("the file cannot be read");
  }
  stream.WritesDone();
  return call.Decode(stream.Finish());
}

void PutLabels(const v1::Labels& labels, Chunks& chunks, v1::Labels* part) {
  chunks.Put(labels.states(), part->mutable_states());
  chunks.Put(labels.actions(), part->mutable_actions());
  chunks.Put(labels.observations(), part->mutable_observations());
}

void PutPolicy(const v1::PolicySource& policy, Chunks& chunks, v1::PolicySource* part) {
  part->set_name(policy.name());
  part->set_uniform(policy.uniform());
  chunks.Put(policy.file(), part->mutable_file());
  *part->mutable_file_columns() = policy.file_columns();
  part->set_exact_labels(policy.exact_labels());
  PutLabels(policy.labels(), chunks, part->mutable_labels());
  part->mutable_vectors()->set_states(policy.vectors().states());
  chunks.Put(policy.vectors().values(), part->mutable_vectors()->mutable_values());
  chunks.Put(policy.vectors().action(), part->mutable_vectors()->mutable_action());
  chunks.Put(policy.vectors().stage(), part->mutable_vectors()->mutable_stage());
  if (policy.has_formulas() && chunks.first_row() == 0)
    *part->mutable_formulas() = policy.formulas();
  if (!policy.has_columns()) return;
  chunks.Put(policy.columns().state(), part->mutable_columns()->mutable_state());
  chunks.Put(policy.columns().action(), part->mutable_columns()->mutable_action());
  chunks.Put(policy.columns().probability(), part->mutable_columns()->mutable_probability());
}

void PutTable(const v1::NumberTable& table, Chunks& chunks, v1::NumberTable* part) {
  part->set_columns(table.columns());
  chunks.Put(table.file(), part->mutable_file());
  chunks.Put(table.entries(), part->mutable_entries());
  chunks.Put(table.column(), part->mutable_column());
  chunks.Put(table.value(), part->mutable_value());
}

void PutQuestion(const v1::Question& question, Chunks& chunks, v1::Question* part) {
  chunks.Put(question.targets(), part->mutable_targets());
  if (question.has_terminal_values())
    PutTable(question.terminal_values(), chunks, part->mutable_terminal_values());
  if (question.has_feature_table())
    PutTable(question.feature_table(), chunks, part->mutable_feature_table());
  if (question.has_state_weights())
    PutTable(question.state_weights(), chunks, part->mutable_state_weights());
}

// Joins the messages of a server stream into one. `take` may first remove what is not to be kept.
template <typename Response, typename Stream, typename Take = std::identity>
absl::StatusOr<Response> ReadAll(Call& call, Stream& stream, const Take& take = {}) {
  Response whole;
  for (Response part; stream.Read(&part); whole.MergeFrom(part)) static_cast<void>(take(part));
  const absl::Status status = call.Decode(stream.Finish());
  if (!status.ok()) return status;
  return whole;
}

template <typename Response, typename Stream>
absl::Status SaveFile(Call& call, Stream& stream, std::ostream& file) {
  const auto save = [&](Response& part) {
    file << part.file();
    part.Clear();
  };
  return ReadAll<Response>(call, stream, save).status();
}

template <typename Response, typename Stream>
absl::StatusOr<v1::Answer> ReadAnswer(Call& call, Stream& stream,
                                      const ProgressCallback& progress) {
  auto response = ReadAll<Response>(call, stream, [&](Response& part) {
    if (part.answer().has_progress() && progress) progress(part.answer().progress());
    part.mutable_answer()->clear_progress();
  });
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_answer());
}

// One field of a call's response, or its error.
template <typename Response, typename Field>
absl::StatusOr<Field> Pick(const absl::StatusOr<Response>& response,
                           const Field& (Response::*field)() const) {
  if (!response.ok()) return response.status();
  return ((*response).*field)();
}

template <typename Value>
absl::StatusOr<Value> Unless(const absl::Status& error, const Value& value) {
  if (!error.ok()) return error;
  return value;
}

// A call of BuildModel, as a stream of the requests of CreateModel.
class Building {
 public:
  Building(Connection& connection, Call& call, const BuildCallback& progress)
      : stream_(connection.models.BuildModel(&call)), progress_(progress) {}

  bool Write(v1::CreateModelRequest& part) {
    request_.mutable_part()->Swap(&part);
    return stream_->Write(request_);
  }
  void WritesDone() { stream_->WritesDone(); }
  grpc::Status Finish() {
    while (stream_->Read(&last_)) {
      if (last_.has_progress() && progress_) progress_(last_.progress());
    }
    return stream_->Finish();
  }
  const v1::Model& model() const { return last_.model(); }

 private:
  const std::unique_ptr<grpc::ClientReaderWriter<v1::BuildModelRequest, v1::BuildModelResponse>>
      stream_;
  const BuildCallback& progress_;
  v1::BuildModelRequest request_;
  v1::BuildModelResponse last_;
};

using Models = v1::ModelService::Stub;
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

absl::StatusOr<v1::Model> Client::CreateModel(v1::ModelSpec spec, const ModelArrays& arrays,
                                              const v1::Labels& labels,
                                              const v1::NumberTable& observations) const {
  connection_->WillCreate(spec.name());
  return Retrying(*connection_, [&](Call& call) {
    v1::CreateModelResponse response;
    const auto stream = connection_->models.CreateModel(&call, &response);
    v1::CreateModelRequest request;
    spec.set_expected_pairs(std::ssize(arrays.state));
    spec.set_expected_transitions(std::ssize(arrays.next_state));
    *request.mutable_spec() = spec;
    WriteChunks(*stream, request, [&](Chunks& chunks) {
      v1::ModelColumns& columns = *request.mutable_columns();
      chunks.Put(arrays.state, columns.mutable_state());
      chunks.Put(arrays.action, columns.mutable_action());
      chunks.Put(arrays.reward, columns.mutable_reward());
      chunks.Put(arrays.successors, columns.mutable_successors());
      chunks.Put(arrays.termination, columns.mutable_termination());
      chunks.Put(arrays.next_state, columns.mutable_next_state());
      chunks.Put(arrays.probability, columns.mutable_probability());
      chunks.Put(arrays.start, columns.mutable_start());
      PutLabels(labels, chunks, request.mutable_labels());
      PutTable(observations, chunks, request.mutable_observations());
    });
    const absl::Status status = call.Decode(stream->Finish());
    return Unless(status, response.model());
  });
}

absl::StatusOr<v1::Model> Client::LoadModel(const v1::ModelSpec& spec, std::istream& file,
                                            const Companions& companions,
                                            const BuildCallback& progress) const {
  connection_->WillCreate(spec.name());
  return Once(*connection_, [&](Call& call) {
    v1::CreateModelRequest request;
    *request.mutable_spec() = spec;
    Building stream(*connection_, call, progress);
    for (Chunks chunks;; request.Clear()) {
      chunks.Put(companions.labels, request.mutable_labels_file());
      chunks.Put(companions.state_rewards, request.mutable_state_rewards_file());
      chunks.Put(companions.transition_rewards, request.mutable_transition_rewards_file());
      if (!stream.Write(request) || !chunks.Next()) break;
    }
    for (const auto& [name, text] : companions.nearby_files) {
      for (Chunks chunks;;) {
        request.Clear();
        chunks.Put(text, &(*request.mutable_nearby_files())[name]);
        if (!stream.Write(request) || !chunks.Next()) break;
      }
    }
    request.Clear();
    const absl::Status status = WriteFile(call, stream, request, file);
    return Unless(status, stream.model());
  });
}

absl::StatusOr<v1::Model> Client::DefineModel(const v1::ModelSpec& spec, const v1::Rules& rules,
                                              const BuildCallback& progress) const {
  connection_->WillCreate(spec.name());
  return Retrying(*connection_, [&](Call& call) {
    v1::CreateModelRequest request;
    *request.mutable_spec() = spec;
    *request.mutable_rules() = rules;
    Building stream(*connection_, call, progress);
    for (Chunks chunks;; request.Clear()) {
      v1::Graph& graph = *request.mutable_rules()->mutable_graph();
      chunks.Put(rules.graph().nodes(), graph.mutable_nodes());
      chunks.Put(rules.graph().table(), graph.mutable_table());
      if (!stream.Write(request) || !chunks.Next()) break;
    }
    stream.WritesDone();
    const absl::Status status = call.Decode(stream.Finish());
    return Unless(status, stream.model());
  });
}

absl::Status Client::ExportModel(const std::string& name, std::ostream& file) const {
  return Once(*connection_, [&](Call& call) {
    v1::ExportModelRequest request;
    request.set_name(name);
    return SaveFile<v1::ExportModelResponse>(call, *connection_->models.ExportModel(&call, request),
                                             file);
  });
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

absl::StatusOr<v1::Model> Client::GetModel(const std::string& name) const {
  return Pick(ByName(*connection_, connection_->models, &Models::GetModel, name),
              &v1::GetModelResponse::model);
}

absl::StatusOr<std::vector<v1::Model>> Client::ListModels() const {
  return AllPages<v1::Model>(*connection_, connection_->models, &Models::ListModels,
                             [](const auto& page) -> auto& { return page.models(); });
}

absl::Status Client::DeleteModel(const std::string& name) const {
  return ByName(*connection_, connection_->models, &Models::DeleteModel, name).status();
}

absl::StatusOr<v1::ReadModelResponse> Client::ReadModel(const std::string& name) const {
  return Once(*connection_, [&](Call& call) {
    v1::ReadModelRequest request;
    request.set_name(name);
    return ReadAll<v1::ReadModelResponse>(call, *connection_->models.ReadModel(&call, request));
  });
}

absl::StatusOr<v1::InspectModelResponse> Client::InspectModel(const std::string& name) const {
  return ByName(*connection_, connection_->models, &Models::InspectModel, name);
}

absl::StatusOr<v1::UpdateBeliefsResponse> Client::UpdateBeliefs(
    const v1::UpdateBeliefsRequest& request) const {
  return Unary(*connection_, connection_->models, &Models::UpdateBeliefs, request);
}

absl::StatusOr<v1::SimulateResponse> Client::Simulate(const v1::SimulateRequest& request) const {
  v1::SimulateResponse whole;
  const absl::Status status = Simulate(request, [&](const v1::SimulateResponse& part) {
    whole.MergeFrom(part);
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return whole;
}

absl::Status Client::Simulate(
    const v1::SimulateRequest& request,
    const std::function<absl::Status(const v1::SimulateResponse&)>& take) const {
  return Once(*connection_, [&](Call& call) {
    const auto stream = connection_->models.Simulate(&call);
    v1::SimulateRequest part = request;
    WriteChunks(*stream, part, [&](Chunks& chunks) {
      PutPolicy(request.policy(), chunks, part.mutable_policy());
    });
    absl::Status status;
    for (v1::SimulateResponse rows; status.ok() && stream->Read(&rows);) status = take(rows);
    if (!status.ok()) call.TryCancel();
    status.Update(call.Decode(stream->Finish()));
    return status;
  });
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
                                                  std::span<const double> initial_weights) const {
  connection_->WillCreate(spec.name());
  return Retrying(*connection_, [&](Call& call) {
    v1::CreateSessionResponse response;
    const auto stream = connection_->sessions.CreateSession(&call, &response);
    v1::CreateSessionRequest request;
    *request.mutable_spec() = spec;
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
