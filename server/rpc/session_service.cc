#include <utility>

#include "client/views/views.h"
#include "markval/v1/session.grpc.pb.h"
#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/rpc/columns.h"
#include "server/rpc/policy_upload.h"
#include "server/rpc/resources.h"
#include "server/rpc/services.h"
#include "server/rpc/session_spec.h"
#include "server/rpc/session_stream.h"
#include "server/rpc/simulation.h"
#include "server/rpc/table_upload.h"

namespace markval {
namespace {

using grpc::ServerContext;
using markval::Encode;

void Encode(const learn::MeanValue& mean, v1::Estimate* message) {
  message->set_value(mean.value);
  message->set_coverage(mean.coverage);
  if (mean.interval) Encode(*mean.interval, message->mutable_interval());
  if (mean.seldom) message->set_seldom(*mean.seldom);
  message->set_of(mean.of);
  if (mean.fitted) message->set_fitted(*mean.fitted);
  if (mean.assumed_rewards) Encode(*mean.assumed_rewards, message->mutable_assumed_rewards());
  message->set_no_interval(mean.no_interval);
  if (mean.unsettled) message->set_unsettled(*mean.unsettled);
  message->set_clamped(mean.clamped);
  for (const std::string& warning : mean.warnings) message->add_warnings(warning);
  for (const auto& [name, share] : mean.importance) {
    v1::Parameter& column = *message->add_importance();
    column.set_name(name);
    column.set_value(share);
  }
}

using Sender = absl::FunctionRef<absl::Status(const v1::QueryResponse&)>;

absl::Status SendAnswers(const learn::Answers& answers, bool state_labels, bool valuations,
                         Sender send) {
  v1::QueryResponse response;
  response.set_warning(answers.warning);
  if (answers.mean) Encode(*answers.mean, response.mutable_estimate());
  if (const auto& rules = answers.rules) {
    response.mutable_rules()->mutable_lines()->Assign(rules->lines.begin(), rules->lines.end());
    response.mutable_rules()->set_share(rules->share);
    response.mutable_rules()->set_loss(rules->loss);
  }
  const Spaces actions{Labels(), answers.spaces->actions};
  Chunks chunks(1 << 14);
  do {
    chunks.Put(answers.states, response.mutable_values(), &learn::Knowledge::value);
    chunks.Put(answers.states, response.mutable_coverage(), &learn::Knowledge::coverage);
    if (answers.controls)
      chunks.Put(answers.states, response.mutable_policy(), &learn::Knowledge::action);
    chunks.Put(answers.q, response.mutable_q());
    chunks.Put(answers.kept_states, response.mutable_kept_states());
    PutLabels(state_labels ? *answers.spaces : actions, chunks, response.mutable_labels(),
              {.valuations = valuations});
    if (answers.weights) PutWeights(*answers.weights, chunks, response.mutable_weights());
    if (answers.feature_model)
      PutFeatureModel(*answers.feature_model, chunks, response.mutable_feature_model());
    RETURN_IF_ERROR(send(response));
    response.clear_warning();
    response.clear_estimate();
    response.clear_rules();
  } while (chunks.Next());
  return absl::OkStatus();
}

absl::Status SendReport(const std::string& name, Session& session,
                        const std::optional<learn::MeanValue>& mean, Job& job, Sender send) {
  v1::Session described;
  DescribeSession(name, session, &described);
  AddHistory(session, &described);
  v1::Estimate estimate;
  if (mean) Encode(*mean, &estimate);
  const auto ask = [&](const v1::QueryRequest& query) -> absl::StatusOr<v1::QueryResponse> {
    learn::Inquiry inquiry{query.all_states()};
    inquiry.states = {{}, ViewOf(query.state_vector()), session.dimension()};
    ASSIGN_OR_RETURN(const learn::Answers answers, session.Query(inquiry, job));
    v1::QueryResponse whole;
    RETURN_IF_ERROR(SendAnswers(answers, query.all_states(), /*valuations=*/false,
                                [&](const v1::QueryResponse& part) {
                                  whole.MergeFrom(part);
                                  return absl::OkStatus();
                                }));
    return whole;
  };
  const std::string page = views::Page(views::SessionView("", described, estimate, ask));
  v1::QueryResponse response;
  Chunks chunks;
  do {
    chunks.Put(page, response.mutable_page());
    RETURN_IF_ERROR(send(response));
  } while (chunks.Next());
  return absl::OkStatus();
}

class SessionService final : public v1::SessionService::Service {
 public:
  SessionService(Host& host, Gate& gate)
      : host_(host), gate_(gate), sessions_(gate, host.sessions(), DescribeSession) {}

  grpc::Status CreateSession(ServerContext* context,
                             grpc::ServerReader<v1::CreateSessionRequest>* reader,
                             v1::CreateSessionResponse* response) override {
    return gate_.Write(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::CreateSessionRequest>(context, reader);
      v1::SessionSpec spec = requests.first().spec();
      if (const v1::LogHead& log = requests.first().log();
          !log.file().empty() && HasCosts(log.file(), {log.columns().begin(), log.columns().end()}))
        spec.set_minimize(true);
      RETURN_IF_ERROR(
          host_.sessions().CheckFree(workspace, spec.name(), OriginOf(*context).request));
      std::shared_ptr<const Model> model;
      if (!spec.model().empty()) {
        ASSIGN_OR_RETURN(model, host_.models().Get(workspace, spec.model()));
        RETURN_IF_ERROR(CheckNotOnCluster(*model));
      }
      ASSIGN_OR_RETURN(SessionOptions options, Decode(spec, std::move(model)));
      PolicyUpload policy;
      TableUpload table("feature_table");
      const auto weights = std::make_shared<Array<double>>();
      RETURN_IF_ERROR(requests.ForEach([&](const v1::CreateSessionRequest& request) {
        Append(*weights, ViewOf(request.initial_weights()));
        RETURN_IF_ERROR(table.Add(request.feature_table()));
        return policy.Add(request.policy());
      }));
      if (!weights->empty()) options.trainer.options.initial_weights = weights;
      ASSIGN_OR_RETURN(options.trainer.options.features.table, std::move(table).Finish());
      ASSIGN_OR_RETURN(options.trainer.options.policy, std::move(policy).Finish(host_, workspace));
      RETURN_IF_ERROR(learn::Trainer::CheckRoom(options.trainer));
      ASSIGN_OR_RETURN(const auto session, Session::Create(std::move(options), host_.pool()));
      return sessions_.Add(*context, workspace, spec.name(), session, response->mutable_session());
    });
  }

  grpc::Status GetSession(ServerContext* context, const v1::GetSessionRequest* request,
                          v1::GetSessionResponse* response) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto session, host_.sessions().Get(workspace, request->name()));
      DescribeSession(request->name(), *session, response->mutable_session());
      AddHistory(*session, response->mutable_session());
      return absl::OkStatus();
    });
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
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      return ServeStream(host_, gate_, workspace, *context, *stream);
    });
  }

  grpc::Status Train(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::TrainResponse, v1::TrainRequest>* stream) override {
    return gate_.Write(context, [&](const std::string& workspace) {
      return ServeTrain(host_, workspace, *context, *stream);
    });
  }

  grpc::Status ImportLog(ServerContext* context, grpc::ServerReader<v1::ImportLogRequest>* reader,
                         v1::ImportLogResponse* response) override {
    return gate_.Write(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::ImportLogRequest>(context, reader);
      const std::string name = requests.first().session();
      ASSIGN_OR_RETURN(const auto session, host_.sessions().Get(workspace, name));
      const v1::ImportLogRequest& first = requests.first();
      const LogOptions options{
          .reading = {.columns = {first.columns().begin(), first.columns().end()},
                      .exact_labels = first.exact_labels()},
          .sort = first.sort()};
      const auto feed = [&](LogTable& log) {
        return requests.ForEach([&](const v1::ImportLogRequest& request) {
          RETURN_IF_ERROR(log.Feed(request.file()));
          return log.Feed(Decode(request.frame()));
        });
      };
      ASSIGN_OR_RETURN(const auto notes, session->ImportLog(feed, options));
      response->mutable_notes()->Assign(notes.begin(), notes.end());
      DescribeSession(name, *session, response->mutable_session());
      return absl::OkStatus();
    });
  }

  grpc::Status Query(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::QueryResponse, v1::QueryRequest>* stream) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::QueryRequest>(context, stream);
      const v1::QueryRequest& first = requests.first();
      learn::Inquiry inquiry{first.all_states(), first.q(), first.weights(), first.feature_model(),
                             first.estimate()};
      ASSIGN_OR_RETURN(const auto session, host_.sessions().Get(workspace, first.session()));
      inquiry.against_logged = first.against_logged();
      inquiry.rules = first.rules();
      inquiry.kept_states = first.kept_states();
      v1::QueryRequest whole;
      PolicyUpload against;
      RETURN_IF_ERROR(requests.ForEach([&](const v1::QueryRequest& request) {
        RETURN_IF_ERROR(against.Add(request.against()));
        whole.MergeFrom(request);
        whole.clear_against();
        return ReserveMemory("the states of a query",
                             4.0 * static_cast<double>(whole.SpaceUsedLong()));
      }));
      ASSIGN_OR_RETURN(inquiry.against, std::move(against).Finish(host_, workspace));
      inquiry.against_actions = ViewOf(whole.against_actions());
      const auto baselines = {inquiry.against != nullptr, inquiry.against_logged,
                              !inquiry.against_actions.empty()};
      if (std::ranges::count(baselines, true) > (inquiry.estimate ? 1 : 0))
        return Error(kBadOption, "against goes with estimate, and is either a policy or logged");
      inquiry.states = {ViewOf(whole.state()), ViewOf(whole.state_vector()), session->dimension()};
      inquiry.allowed = ViewOf(whole.allowed());
      inquiry.chances = ViewOf(whole.chance());
      Job job(host_.pool(), [&] { return context->IsCancelled(); });
      ASSIGN_OR_RETURN(const learn::Answers answers, session->Query(inquiry, job));
      const auto send = [&](const v1::QueryResponse& part) { return Send(stream, part); };
      RETURN_IF_ERROR(SendAnswers(answers, inquiry.all_states, whole.valuations(), send));
      return whole.report() ? SendReport(whole.session(), *session, answers.mean, job, send)
                            : absl::OkStatus();
    });
  }

  grpc::Status SavePolicy(ServerContext* context, const v1::SavePolicyRequest* request,
                          v1::SavePolicyResponse* response) override {
    return Save(context, *request, &Session::SavePolicy,
                Resources<const Policy, v1::Policy>(gate_, host_.policies(), DescribePolicy),
                response->mutable_policy());
  }

  grpc::Status SaveModel(ServerContext* context, const v1::SaveModelRequest* request,
                         v1::SaveModelResponse* response) override {
    return Save(context, *request, &Session::SaveModel,
                Resources<const Model, v1::Model>(gate_, host_.models(), DescribeModel),
                response->mutable_model());
  }

 private:
  template <typename Request, typename T, typename Message>
  grpc::Status Save(ServerContext* context, const Request& request,
                    absl::StatusOr<T> (Session::*make)(Job&), Resources<const T, Message> resources,
                    Message* message) {
    return gate_.Write(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto session, host_.sessions().Get(workspace, request.session()));
      Job job(host_.pool(), [&] { return context->IsCancelled(); });
      ASSIGN_OR_RETURN(T made, ((*session).*make)(job));
      return resources.Add(*context, workspace, request.name(),
                           std::make_shared<const T>(std::move(made)), message);
    });
  }

  Host& host_;
  Gate& gate_;
  Resources<Session, v1::Session> sessions_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSessionService(Host& host, Gate& gate) {
  return std::make_unique<SessionService>(host, gate);
}

}  // namespace markval
