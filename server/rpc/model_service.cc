#include <utility>

#include "markval/v1/model.grpc.pb.h"
#include "server/core/limits.h"
#include "server/core/model/builder.h"
#include "server/formats/model_table.h"
#include "server/rpc/columns.h"
#include "server/rpc/resources.h"
#include "server/rpc/services.h"

namespace markval {
namespace {

using grpc::ServerContext;
using Reader = grpc::ServerReader<v1::CreateModelRequest>;
using Upload = Requests<Reader, v1::CreateModelRequest>;

void Describe(const std::string& name, const Model& model, v1::Model* message) {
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

absl::Status Mixed() {
  return Error(kBadModel, "a model comes either as a file, or as columns with spec.states set");
}

absl::StatusOr<Model> FromFile(Upload& upload) {
  ModelTable table;
  RETURN_IF_ERROR(upload.ForEach([&](const v1::CreateModelRequest& request) {
    return request.has_columns() || request.has_labels() ? Mixed() : table.Feed(request.file());
  }));
  return std::move(table).Finish();
}

absl::StatusOr<Model> FromColumns(const v1::ModelSpec& spec, Upload& upload) {
  if (spec.states() < 0 || spec.states() > kMaxStates) {
    return Error(spec.states() < 0 ? kBadModel : kOverLimit,
                 "states is {}; it must be from 1 to {}", spec.states(), kMaxStates);
  }
  ModelBuilder builder(spec.states(), spec.expected_pairs(), spec.expected_transitions());
  const absl::Status status = upload.ForEach([&](const v1::CreateModelRequest& request) {
    if (!request.file().empty()) return Mixed();
    RETURN_IF_ERROR(AppendLabels(request.labels(), kBadModel, builder.spaces()));
    const v1::ModelColumns& columns = request.columns();
    return builder.Add({ViewOf(columns.state()), ViewOf(columns.action()), ViewOf(columns.reward()),
                        ViewOf(columns.successors()), ViewOf(columns.termination()),
                        ViewOf(columns.next_state()), ViewOf(columns.probability()),
                        ViewOf(columns.start())});
  });
  absl::StatusOr<Model> model = status.ok() ? std::move(builder).Finish() : status;
  if (const auto row = RowOf(model.status())) {
    return AtRow(*row, Prefixed(fmt::format("row {}", *row), model.status()));
  }
  return model;
}

class ModelService final : public v1::ModelService::Service {
 public:
  explicit ModelService(Host& host) : host_(host), models_(host.models(), Describe) {}

  grpc::Status CreateModel(ServerContext* context, Reader* reader,
                           v1::CreateModelResponse* response) override {
    return Handle(context, [&](const std::string& workspace) -> absl::Status {
      Upload upload(context, reader);
      const v1::ModelSpec spec = upload.first().spec();
      RETURN_IF_ERROR(host_.models().CheckFree(workspace, spec.name()));
      RETURN_IF_ERROR(CheckGamma(spec.gamma()));
      ASSIGN_OR_RETURN(Model model,
                       spec.states() == 0 ? FromFile(upload) : FromColumns(spec, upload));
      if (spec.has_gamma()) model.gamma = spec.gamma();
      model.costs |= spec.costs();
      return models_.Add(workspace, spec.name(), std::make_shared<const Model>(std::move(model)),
                         response->mutable_model());
    });
  }

  grpc::Status GetModel(ServerContext* context, const v1::GetModelRequest* request,
                        v1::GetModelResponse* response) override {
    return models_.Get(context, request->name(), response->mutable_model());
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

std::unique_ptr<grpc::Service> MakeModelService(Host& host) {
  return std::make_unique<ModelService>(host);
}

}  // namespace markval
