#include <utility>

#include "markval/v1/model.grpc.pb.h"
#include "server/core/limits.h"
#include "server/core/model/simulator.h"
#include "server/formats/model_table.h"
#include "server/rpc/columns.h"
#include "server/rpc/policy_upload.h"
#include "server/rpc/resources.h"
#include "server/rpc/services.h"

namespace markval {
namespace {

using grpc::ServerContext;
using Reader = grpc::ServerReader<v1::CreateModelRequest>;
using Upload = Requests<Reader, v1::CreateModelRequest>;

absl::Status Mixed() {
  return Error(
      kBadModel,
      "a model comes in one way only: as a file, or with spec.states as columns or outcomes");
}

absl::StatusOr<Model> FromFile(Upload& upload) {
  ModelTable table;
  RETURN_IF_ERROR(upload.ForEach([&](const v1::CreateModelRequest& request) {
    return request.has_columns() || request.has_outcomes() || request.has_labels()
               ? Mixed()
               : table.Feed(request.file());
  }));
  return std::move(table).Finish();
}

absl::Status AddOutcomes(const v1::Outcomes& outcomes, Array<Transition>& all) {
  const int size = outcomes.state_size();
  for (const int other : {outcomes.action_size(), outcomes.next_state_size(),
                          outcomes.probability_size(), outcomes.reward_size(),
                          outcomes.terminated().empty() ? size : outcomes.terminated_size()}) {
    if (other != size)
      return Error(kBadModel, "the columns of outcomes have {} and {} entries; they must match",
                   size, other);
  }
  if (std::ssize(all) + size > kMaxEntries)
    return Error(kOverLimit, "there are more than {} transitions", kMaxEntries);
  for (int i = 0; i < size; ++i) {
    const int32_t next = outcomes.next_state(i);
    if (next < 0)
      return AtRow(all.size(), Error(kBadModel, "next_state is {}; it must not be negative", next));
    const bool ends = !outcomes.terminated().empty() && outcomes.terminated(i);
    all.push_back({outcomes.state(i), outcomes.action(i), ends ? ~next : next,
                   static_cast<uint32_t>(all.size()), outcomes.probability(i), outcomes.reward(i)});
  }
  return absl::OkStatus();
}

absl::StatusOr<Model> FromColumns(const v1::ModelSpec& spec, Upload& upload) {
  if (spec.states() < 0 || spec.states() > kMaxStates) {
    return Error(spec.states() < 0 ? kBadModel : kOverLimit,
                 "states is {}; it must be from 1 to {}", spec.states(), kMaxStates);
  }
  ModelBuilder builder(spec.states(), spec.expected_pairs(), spec.expected_transitions());
  Array<Transition> outcomes;
  bool has_pairs = false;
  const absl::Status status = upload.ForEach([&](const v1::CreateModelRequest& request) {
    RETURN_IF_ERROR(AddOutcomes(request.outcomes(), outcomes));
    has_pairs |= !request.columns().state().empty();
    if (!request.file().empty() || (has_pairs && !outcomes.empty())) return Mixed();
    RETURN_IF_ERROR(AppendLabels(request.labels(), kBadModel, builder.spaces()));
    const v1::ModelColumns& columns = request.columns();
    return builder.Add({ViewOf(columns.state()), ViewOf(columns.action()), ViewOf(columns.reward()),
                        ViewOf(columns.successors()), ViewOf(columns.termination()),
                        ViewOf(columns.next_state()), ViewOf(columns.probability()),
                        ViewOf(columns.start())});
  });
  absl::StatusOr<Model> model =
      status.ok() ? BuildFromTransitions(outcomes, std::move(builder)) : status;
  if (const auto row = RowOf(model.status())) {
    return AtRow(*row, Prefixed(fmt::format("row {}", *row), model.status()));
  }
  return model;
}

absl::Status StartIn(const std::string& label, Model& model) {
  const auto state = model.spaces->states.Find(label);
  if (!state) return Error(kBadOption, "start is {}, which is not a state", Quote(label));
  if (!model.start.empty())
    return Error(kBadOption, "start is given both as a state and as a distribution");
  model.start.assign(model.dynamics.states(), 0);
  model.start[*state] = 1;
  return absl::OkStatus();
}

// Sends a model's labels, and then each `response` that `fill` adds rows to, until it returns
// false.
template <typename Response, typename Stream, typename Fill>
absl::Status SendRows(Stream* stream, const Model& model, const Fill& fill) {
  Response response;
  Chunks chunks;
  do {
    PutLabels(*model.spaces, chunks, response.mutable_labels());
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

class ModelService final : public v1::ModelService::Service {
 public:
  explicit ModelService(Host& host) : host_(host), models_(host.models(), DescribeModel) {}

  grpc::Status CreateModel(ServerContext* context, Reader* reader,
                           v1::CreateModelResponse* response) override {
    return Handle(context, [&](const std::string& workspace) -> absl::Status {
      Upload upload(context, reader);
      const v1::ModelSpec spec = upload.first().spec();
      RETURN_IF_ERROR(host_.models().CheckFree(workspace, spec.name()));
      RETURN_IF_ERROR(CheckShare("gamma", spec.gamma()));
      ASSIGN_OR_RETURN(Model model,
                       spec.states() == 0 ? FromFile(upload) : FromColumns(spec, upload));
      if (spec.has_gamma()) model.gamma = spec.gamma();
      model.costs |= spec.costs();
      if (!spec.start().empty()) RETURN_IF_ERROR(StartIn(spec.start(), model));
      return models_.Add(workspace, spec.name(), std::make_shared<const Model>(std::move(model)),
                         response->mutable_model());
    });
  }

  grpc::Status GetModel(ServerContext* context, const v1::GetModelRequest* request,
                        v1::GetModelResponse* response) override {
    return models_.Get(context, request->name(), response->mutable_model());
  }

  grpc::Status ReadModel(ServerContext* context, const v1::ReadModelRequest* request,
                         grpc::ServerWriter<v1::ReadModelResponse>* writer) override {
    return Handle(context, [&](const std::string& workspace) -> absl::Status {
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
    return Handle(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::SimulateRequest>(context, stream);
      const v1::SimulateRequest& first = requests.first();
      const SimulateOptions options{
          first.episodes(), first.max_steps() == 0 ? 1000 : first.max_steps(), first.seed()};
      ASSIGN_OR_RETURN(const auto model, host_.models().Get(workspace, first.model()));
      PolicyUpload upload;
      RETURN_IF_ERROR(
          requests.ForEach([&](const auto& request) { return upload.Add(request.policy()); }));
      ASSIGN_OR_RETURN(const auto policy, std::move(upload).Finish(host_, workspace));
      if (!policy) return Error(kBadPolicy, "there is no policy to simulate");
      ASSIGN_OR_RETURN(Simulator simulator, Simulator::Create(*model, *policy, options));
      return SendRows<v1::SimulateResponse>(stream, *model, [&](v1::SimulateResponse& response) {
        v1::Transitions& rows = *response.mutable_transitions();
        while (!simulator.done() && rows.state_size() < kRowsToAMessage) {
          const Simulator::Step step = simulator.Next();
          rows.add_state(step.transition.state);
          rows.add_action(step.transition.action);
          rows.add_reward(step.transition.reward);
          rows.add_next_state(step.transition.reached());
          rows.add_terminated(step.terminated);
          rows.add_truncated(step.truncated);
          rows.add_lane(step.episode);
          rows.add_probability(step.chance);
        }
        return !simulator.done();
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
  message->set_costs(model.costs);
  message->set_has_start(!model.start.empty());
  message->mutable_notes()->Assign(model.notes.begin(), model.notes.end());
}

std::unique_ptr<grpc::Service> MakeModelService(Host& host) {
  return std::make_unique<ModelService>(host);
}

}  // namespace markval
