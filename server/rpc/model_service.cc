#include <utility>

#include "markval/v1/model.grpc.pb.h"
#include "server/core/base/limits.h"
#include "server/core/model/outcomes.h"
#include "server/core/model/shifts.h"
#include "server/core/pomdp/belief.h"
#include "server/core/pomdp/report.h"
#include "server/core/prism/property.h"
#include "server/core/question/definition.h"
#include "server/formats/umb.h"
#include "server/rpc/cluster_upload.h"
#include "server/rpc/columns.h"
#include "server/rpc/model_upload.h"
#include "server/rpc/resources.h"
#include "server/rpc/rows.h"
#include "server/rpc/rules.h"
#include "server/rpc/services.h"
#include "server/rpc/simulation.h"

namespace markval {
namespace {

using grpc::ServerContext;
using markval::Encode;

absl::Status Update(const Model& model, const v1::UpdateBeliefsRequest& request,
                    v1::UpdateBeliefsResponse& response, Pool& pool) {
  if (!model.sensor) return Error(kNoAnswer, "the model is not a POMDP, and has no beliefs");
  const size_t states = model.dynamics.states();
  const size_t count = request.action_size();
  const States given{{}, ViewOf(request.belief()), states};
  if (request.observation_size() != request.action_size() ||
      (!given.numbers.empty() && given.numbers.size() != count * states)) {
    return Error(kBadBatch,
                 "there are {} actions, {} observations and {} numbers for beliefs of {} states; "
                 "they must match",
                 count, request.observation_size(), given.numbers.size(), states);
  }
  const size_t numbers = std::max<size_t>(count, 1) * states;
  if (numbers > kMostInAReply)
    return Error(kOverLimit, "the beliefs have {} numbers; the limit is {} a request", numbers,
                 kMostInAReply);
  RETURN_IF_ERROR(pomdp::CheckBeliefs(given));
  response.mutable_belief()->Assign(model.start.begin(), model.start.end());
  response.mutable_belief()->Resize(static_cast<int>(numbers), 0);
  response.mutable_probability()->Resize(static_cast<int>(count), 0);
  constexpr size_t kNumbersOfARun = 4096;
  const size_t grain = 1 + kNumbersOfARun / states;
  std::vector<absl::Status> statuses(count / grain + 1);
  Job(pool).For(count, grain, [&](size_t begin, size_t end) {
    for (auto i = static_cast<int>(begin); std::cmp_less(i, end); ++i) {
      pomdp::Belief belief =
          pomdp::Belief::Of(given.numbers.empty() ? model.start : given.Part(i, 1).numbers);
      const auto chance =
          pomdp::CheckedObserve(model, request.action(i), request.observation(i), belief);
      if (!chance.ok()) return statuses[begin / grain].Update(AtRow(i, chance.status()));
      response.set_probability(i, *chance);
      belief.Spread({response.mutable_belief()->mutable_data() + i * states, states});
    }
  });
  for (const absl::Status& status : statuses) RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

void Encode(const pomdp::ChainReport& report, const Model& model,
            v1::InspectModelResponse& response) {
  response.set_irreducible(report.irreducible);
  response.set_closed_classes(report.closed_classes);
  response.set_period(report.period);
  response.set_guaranteed(report.guaranteed);
  response.set_reason(report.reason);
  if (!model.sensor) return;
  const auto put = [](View<int32_t> indices, const Labels& labels, auto* field) {
    for (const int32_t index : indices | std::views::take(1000)) field->Add(labels[index]);
  };
  put(report.distinguishable, model.spaces->states, response.mutable_distinguishable());
  put(report.reset_action, model.spaces->actions, response.mutable_reset_action());
  put(report.reset_observation, model.sensor->observations, response.mutable_reset_observation());
}

// What is too large for a list of models.
absl::Status AddNames(const Model& model, v1::Model* message) {
  for (const NamedReward& reward : model.named_rewards) {
    if (!reward.name.empty()) message->add_rewards(reward.name);
  }
  for (const Parameter& parameter : model.definition.parameters) {
    message->add_parameters()->set_name(parameter.name);
    message->mutable_parameters()->rbegin()->set_value(parameter.value);
  }
  ASSIGN_OR_RETURN(const auto properties, prism::ListProperties(model.definition.properties));
  for (const auto& [name, text] : properties) {
    message->add_properties()->set_name(name);
    message->mutable_properties()->rbegin()->set_text(text);
  }
  if (const auto actions = model.spaces->actions.valuations())
    Encode(actions->variables, message->mutable_action_variables());
  if (const auto states = model.spaces->states.valuations())
    Encode(states->variables, message->mutable_state_variables());
  if (model.built() || model.cluster) return absl::OkStatus();
  ASSIGN_OR_RETURN(const rules::Rules rules,
                   question::RulesOf(model.definition, model.definition.parameters));
  Encode(rules.states, message->mutable_state_variables());
  return absl::OkStatus();
}

class ModelService final : public v1::ModelService::Service {
 public:
  ModelService(Host& host, Gate& gate, const SharedMemory& memory)
      : host_(host), gate_(gate), memory_(memory), models_(gate, host.models(), DescribeModel) {}

  grpc::Status CreateModel(ServerContext* context,
                           grpc::ServerReader<v1::CreateModelRequest>* reader,
                           v1::CreateModelResponse* response) override {
    return gate_.Write(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::CreateModelRequest>(context, reader);
      const auto source = [&](ModelUpload::Handler handle) { return requests.ForEach(handle); };
      return Create(*context, workspace, requests.first(), source, nullptr,
                    response->mutable_model());
    });
  }

  grpc::Status BuildModel(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::BuildModelResponse, v1::BuildModelRequest>* stream) override {
    return gate_.Write(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::BuildModelRequest>(context, stream);
      const auto source = [&](ModelUpload::Handler handle) {
        return requests.ForEach(
            [&](const v1::BuildModelRequest& request) { return handle(request.part()); });
      };
      const auto watcher = [&](const rules::Progress& progress) {
        v1::BuildModelResponse report;
        Encode(progress, report.mutable_progress());
        Send(stream, report).IgnoreError();
      };
      v1::BuildModelResponse last;
      RETURN_IF_ERROR(Create(*context, workspace, requests.first().part(), source, watcher,
                             last.mutable_model()));
      return Send(stream, last);
    });
  }

  grpc::Status FindCompanions(ServerContext* context, const v1::FindCompanionsRequest* request,
                              v1::FindCompanionsResponse* response) override {
    return gate_.Read(context, [&](const std::string& /*workspace*/) {
      return ListCompanions(*request, *response);
    });
  }

  grpc::Status GetModel(ServerContext* context, const v1::GetModelRequest* request,
                        v1::GetModelResponse* response) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, request->name()));
      DescribeModel(request->name(), *model, response->mutable_model());
      return AddNames(*model, response->mutable_model());
    });
  }

  grpc::Status ExportModel(ServerContext* context, const v1::ExportModelRequest* request,
                           grpc::ServerWriter<v1::ExportModelResponse>* writer) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, request->name()));
      v1::ExportModelResponse response;
      return WriteUmb(*model, [&](std::string_view bytes) {
        response.set_file(bytes.data(), bytes.size());
        return Send(writer, response);
      });
    });
  }

  grpc::Status ReadModel(ServerContext* context, const v1::ReadModelRequest* request,
                         grpc::ServerWriter<v1::ReadModelResponse>* writer) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, request->name()));
      const double rate = model->uniform_rate;
      int32_t state = 0;
      uint32_t pair = 0;
      int64_t done = 0;  // Of that pair's transitions.
      return SendRows<v1::ReadModelResponse>(
          writer, *model, request->valuations(),
          [&](v1::ReadModelResponse& response) -> absl::StatusOr<bool> {
            RETURN_IF_ERROR(CheckBuilt(*model));
            v1::Outcomes& rows = *response.mutable_outcomes();
            for (; pair < model->dynamics.pair_count(); ++pair, done = 0) {
              while (model->dynamics.first_pair[state + 1] <= pair) ++state;
              for (const PairOutcomes outcomes(*model, state, pair); done < outcomes.size();
                   ++done) {
                if (rows.state_size() == kRowsToAMessage) return true;
                const Transition row = outcomes[done];
                // A pair that never leaves its state still needs a row.
                const bool stays = rate > 0 && row.next_state == state;
                if (stays && outcomes.size() > 1) continue;
                rows.add_state(row.state);
                rows.add_action(row.action);
                rows.add_next_state(row.reached());
                rows.add_probability(stays      ? 0
                                     : rate > 0 ? rate * row.probability
                                                : row.probability);
                if (model->has_intervals()) {
                  rows.clear_probability();
                  rows.add_low(model->low[model->outcomes.begin[pair] + done]);
                  rows.add_high(model->high[model->outcomes.begin[pair] + done]);
                }
                rows.add_reward(row.reward);
                rows.add_terminated(row.terminated());
              }
            }
            return false;
          });
    });
  }

  grpc::Status Simulate(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::SimulateResponse, v1::SimulateRequest>* stream) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      return ServeSimulate(host_, workspace, *context, *stream);
    });
  }

  grpc::Status UpdateBeliefs(ServerContext* context, const v1::UpdateBeliefsRequest* request,
                             v1::UpdateBeliefsResponse* response) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, request->model()));
      return Update(*model, *request, *response, host_.pool());
    });
  }

  grpc::Status InspectModel(ServerContext* context, const v1::InspectModelRequest* request,
                            v1::InspectModelResponse* response) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, request->name()));
      return host_.Run([&] { return context->IsCancelled(); },
                       [&](Job& job) -> absl::Status {
                         ASSIGN_OR_RETURN(const auto plain, Unshifted(model, job));
                         Encode(pomdp::Inspect(*plain, job), *plain, *response);
                         return absl::OkStatus();
                       });
    });
  }

  grpc::Status ListModels(ServerContext* context, const v1::ListModelsRequest* request,
                          v1::ListModelsResponse* response) override {
    return models_.List(context, request->page(), response->mutable_models(),
                        response->mutable_next_page_token());
  }

  grpc::Status DeleteModel(ServerContext* context, const v1::DeleteModelRequest* request,
                           v1::DeleteModelResponse* /*response*/) override {
    return models_.Delete(context, request->name());
  }

 private:
  absl::Status Create(ServerContext& context, const std::string& workspace,
                      const v1::CreateModelRequest& first, ModelUpload::Source source,
                      const rules::Watcher& watcher, v1::Model* message) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): later reads overwrite `first`.
    const v1::ModelSpec spec = first.spec();
    RETURN_IF_ERROR(host_.models().CheckFree(workspace, spec.name(), OriginOf(context).request));
    RETURN_IF_ERROR(CheckShare("gamma", spec.gamma()));
    ModelUpload upload(source, memory_);
    const auto cancelled = [&] { return context.IsCancelled(); };
    std::shared_ptr<const Model> model;
    if (spec.cluster()) {
      ASSIGN_OR_RETURN(
          model, PlaceOnCluster(spec, first.has_rules(), upload, host_, {cancelled, watcher}));
    } else {
      ASSIGN_OR_RETURN(Model given, ReadGivenModel(spec, first.has_rules(), upload, host_.pool()));
      ASSIGN_OR_RETURN(given, CompleteModel(spec, std::move(given), host_, cancelled, watcher));
      model = std::make_shared<const Model>(std::move(given));
    }
    RETURN_IF_ERROR(AddNames(*model, message));
    return models_.Add(context, workspace, spec.name(), model, message);
  }

  Host& host_;
  Gate& gate_;
  const SharedMemory& memory_;
  Resources<const Model, v1::Model> models_;
};

}  // namespace

void DescribeModel(const std::string& name, const Model& model, v1::Model* message) {
  message->set_name(name);
  message->set_states(model.dynamics.states());
  message->set_actions(model.spaces->actions.size());
  message->set_pairs(static_cast<int64_t>(model.dynamics.pair_count()));
  message->set_transitions(static_cast<int64_t>(model.dynamics.transitions));
  message->set_stored_rows(model.dynamics.rows.size());
  message->set_terminal_states(model.terminal_states);
  if (model.gamma) message->set_gamma(*model.gamma);
  if (model.sensor) message->set_observations(model.sensor->observations.size());
  message->set_rates(model.uniform_rate > 0);
  message->set_intervals(model.has_intervals());
  message->set_unbuilt(!model.built() && !model.cluster);
  message->set_costs(model.costs);
  message->set_has_start(!model.start.empty());
  message->mutable_notes()->Assign(model.notes.begin(), model.notes.end());
  if (!model.cluster) return;
  message->set_cluster(true);
  message->set_states(model.cluster->states);
  message->set_pairs(model.cluster->pairs);
  message->set_transitions(model.cluster->transitions);
  message->set_stored_rows(model.cluster->stored_rows);
  message->set_has_start(model.cluster->has_start);
}

std::unique_ptr<grpc::Service> MakeModelService(Host& host, Gate& gate,
                                                const SharedMemory& memory) {
  return std::make_unique<ModelService>(host, gate, memory);
}

}  // namespace markval
