// The client's calls of ModelService.

#include "client/cpp/calls.h"
#include "markval/client.h"

namespace markval::client {
namespace {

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

}  // namespace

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

absl::StatusOr<v1::FindCompanionsResponse> Client::FindCompanions(
    const v1::FindCompanionsRequest& request) const {
  return Unary(*connection_, connection_->models, &Models::FindCompanions, request);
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

}  // namespace markval::client
