#include <utility>

#include "markval/v1/model.grpc.pb.h"
#include "server/core/base/limits.h"
#include "server/core/model/simulator.h"
#include "server/core/pomdp/report.h"
#include "server/core/pomdp/rollouts.h"
#include "server/rpc/columns.h"
#include "server/rpc/model_upload.h"
#include "server/rpc/policy_upload.h"
#include "server/rpc/resources.h"
#include "server/rpc/services.h"

namespace markval {
namespace {

using grpc::ServerContext;

// Sends a model's labels, and then each `response` that `fill` adds rows to, until it returns
// false.
template <typename Response, typename Stream, typename Fill>
absl::Status SendRows(Stream* stream, const Model& model, const Fill& fill) {
  Response response;
  Chunks chunks;
  do {
    PutLabels(*model.spaces, chunks, response.mutable_labels());
    PutObservations(model, chunks, response.mutable_labels());
    RETURN_IF_ERROR(Send(stream, response));
  } while (chunks.Next());
  for (bool more = true; more;) {
    response.Clear();
    more = fill(response);
    RETURN_IF_ERROR(Send(stream, response));
  }
  return absl::OkStatus();
}

constexpr int kRowsToAMessage = 1 << 15;

template <typename Stream, typename Source>
absl::Status SendEpisodes(Stream* stream, const Model& model, absl::StatusOr<Source> simulator) {
  RETURN_IF_ERROR(simulator.status());
  return SendRows<v1::SimulateResponse>(stream, model, [&](v1::SimulateResponse& response) {
    v1::Transitions& rows = *response.mutable_transitions();
    while (!simulator->done() && rows.action_size() < kRowsToAMessage) {
      const Simulator::Step step = simulator->Next();
      if (model.sensor) {
        rows.add_observation(step.observation);
      } else {
        rows.add_state(step.transition.state);
        rows.add_next_state(step.transition.reached());
      }
      rows.add_action(step.transition.action);
      rows.add_reward(step.transition.reward);
      rows.add_terminated(step.terminated);
      rows.add_truncated(step.truncated);
      rows.add_lane(step.episode);
      rows.add_probability(step.chance);
    }
    return !simulator->done();
  });
}

absl::Status Update(const Model& model, const v1::UpdateBeliefsRequest& request,
                    v1::UpdateBeliefsResponse& response) {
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
  for (int i = 0; i < request.action_size(); ++i) {
    pomdp::Belief belief =
        pomdp::Belief::Of(given.numbers.empty() ? model.start : given.Part(i, 1).numbers);
    const auto chance =
        pomdp::CheckedObserve(model, request.action(i), request.observation(i), belief);
    if (!chance.ok()) return AtRow(i, chance.status());
    response.add_probability(*chance);
    belief.Spread({response.mutable_belief()->mutable_data() + i * states, states});
  }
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

class ModelService final : public v1::ModelService::Service {
 public:
  ModelService(Host& host, Gate& gate, const SharedMemory& memory)
      : host_(host), gate_(gate), memory_(memory), models_(gate, host.models(), DescribeModel) {}

  grpc::Status CreateModel(ServerContext* context,
                           grpc::ServerReader<v1::CreateModelRequest>* reader,
                           v1::CreateModelResponse* response) override {
    return gate_.Write(context, [&](const std::string& workspace) -> absl::Status {
      ModelUpload upload(context, reader, memory_);
      const v1::ModelSpec spec = upload.first().spec();
      RETURN_IF_ERROR(host_.models().CheckFree(workspace, spec.name(), OriginOf(*context).request));
      ASSIGN_OR_RETURN(Model model, ReadModelUpload(spec, upload, host_.pool()));
      return models_.Add(*context, workspace, spec.name(),
                         std::make_shared<const Model>(std::move(model)),
                         response->mutable_model());
    });
  }

  grpc::Status GetModel(ServerContext* context, const v1::GetModelRequest* request,
                        v1::GetModelResponse* response) override {
    return models_.Get(context, request->name(), response->mutable_model());
  }

  grpc::Status ReadModel(ServerContext* context, const v1::ReadModelRequest* request,
                         grpc::ServerWriter<v1::ReadModelResponse>* writer) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, request->name()));
      int32_t state = 0;
      uint32_t pair = 0;
      int64_t done = 0;  // Of that pair's transitions.
      return SendRows<v1::ReadModelResponse>(writer, *model, [&](v1::ReadModelResponse& response) {
        v1::Outcomes& rows = *response.mutable_outcomes();
        for (; pair < model->dynamics.pair_count(); ++pair, done = 0) {
          while (model->dynamics.first_pair[state + 1] <= pair) ++state;
          for (const PairOutcomes outcomes(*model, state, pair); done < outcomes.size(); ++done) {
            if (rows.state_size() == kRowsToAMessage) return true;
            const Transition row = outcomes[done];
            rows.add_state(row.state);
            rows.add_action(row.action);
            rows.add_next_state(row.reached());
            rows.add_probability(row.probability);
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
      auto requests = ReadRequests<v1::SimulateRequest>(context, stream);
      const v1::SimulateRequest& first = requests.first();
      const SimulateOptions options{
          first.episodes(), first.max_steps() == 0 ? 1000 : first.max_steps(), first.seed()};
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, first.model()));
      RETURN_IF_ERROR(CheckRewards(*model, /*needed=*/false));
      PolicyUpload upload(PolicyUpload::kForAModel);
      RETURN_IF_ERROR(
          requests.ForEach([&](const auto& request) { return upload.Add(request.policy()); }));
      ASSIGN_OR_RETURN(const auto policy, std::move(upload).Finish(host_, workspace));
      if (!policy) return Error(kBadPolicy, "there is no policy to simulate");
      return model->sensor
                 ? SendEpisodes(stream, *model,
                                pomdp::PomdpSimulator::Create(*model, *policy, options))
                 : SendEpisodes(stream, *model, Simulator::Create(*model, *policy, options));
    });
  }

  grpc::Status UpdateBeliefs(ServerContext* context, const v1::UpdateBeliefsRequest* request,
                             v1::UpdateBeliefsResponse* response) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, request->model()));
      return Update(*model, *request, *response);
    });
  }

  grpc::Status InspectModel(ServerContext* context, const v1::InspectModelRequest* request,
                            v1::InspectModelResponse* response) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, request->name()));
      return host_.Run([&] { return context->IsCancelled(); },
                       [&](Job& job) {
                         Encode(pomdp::Inspect(*model, job), *model, *response);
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
  message->set_costs(model.costs);
  message->set_has_start(!model.start.empty());
  message->mutable_notes()->Assign(model.notes.begin(), model.notes.end());
}

std::unique_ptr<grpc::Service> MakeModelService(Host& host, Gate& gate,
                                                const SharedMemory& memory) {
  return std::make_unique<ModelService>(host, gate, memory);
}

}  // namespace markval
