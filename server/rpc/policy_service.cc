#include <utility>

#include "markval/v1/policy.grpc.pb.h"
#include "server/core/base/limits.h"
#include "server/host/policy_file.h"
#include "server/rpc/columns.h"
#include "server/rpc/policy_upload.h"
#include "server/rpc/resources.h"
#include "server/rpc/services.h"

namespace markval {
namespace {

using grpc::ServerContext;

class PolicyService final : public v1::PolicyService::Service {
 public:
  PolicyService(Host& host, Gate& gate)
      : host_(host), gate_(gate), policies_(gate, host.policies(), DescribePolicy) {}

  grpc::Status CreatePolicy(ServerContext* context,
                            grpc::ServerReader<v1::CreatePolicyRequest>* reader,
                            v1::CreatePolicyResponse* response) override {
    return gate_.Write(context, [&](const std::string& workspace) -> absl::Status {
      auto requests = ReadRequests<v1::CreatePolicyRequest>(context, reader);
      const std::string name = requests.first().name();
      RETURN_IF_ERROR(host_.policies().CheckFree(workspace, name, OriginOf(*context).request));
      PolicyUpload upload;
      RETURN_IF_ERROR(
          requests.ForEach([&](const auto& request) { return upload.Add(request.policy()); }));
      ASSIGN_OR_RETURN(const auto policy, std::move(upload).Finish(host_, workspace));
      if (!policy || (policy->entries.empty() && policy->stages.empty() && !policy->rule))
        return Error(kBadPolicy, "the policy has no rows");
      // A copy, so that a scratch policy is not kept alive by a second name.
      return policies_.Add(*context, workspace, name, std::make_shared<const Policy>(*policy),
                           response->mutable_policy());
    });
  }

  grpc::Status GetPolicy(ServerContext* context, const v1::GetPolicyRequest* request,
                         v1::GetPolicyResponse* response) override {
    return policies_.Get(context, request->name(), response->mutable_policy());
  }

  grpc::Status ReadPolicy(ServerContext* context, const v1::ReadPolicyRequest* request,
                          grpc::ServerWriter<v1::ReadPolicyResponse>* writer) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto policy, host_.policies().Get(workspace, request->name()));
      v1::ReadPolicyResponse response;
      v1::PolicyColumns& columns = *response.mutable_columns();
      const learn::Weights weights =
          policy->rule ? learn::Weights{policy->rule->weights, policy->rule->feature_count}
                       : learn::Weights{};
      Array<Policy::Entry> staged;
      Array<int32_t> stage;
      for (int32_t at = 0; const Array<Policy::Entry>& own : policy->stages) {
        Append(staged, own);
        stage.resize(staged.size(), at++);
      }
      const Array<Policy::Entry>& entries = staged.empty() ? policy->entries : staged;
      Chunks chunks;
      do {
        chunks.Put(entries, columns.mutable_state(), &Policy::Entry::state);
        chunks.Put(entries, columns.mutable_action(), &Policy::Entry::action);
        chunks.Put(entries, columns.mutable_probability(), &Policy::Entry::probability);
        chunks.Put(stage, columns.mutable_stage());
        if (const pomdp::VectorRule* rule = pomdp::VectorsOf(*policy)) {
          PutVectors(rule->vectors(), chunks, response.mutable_vectors());
        } else if (policy->rule) {
          PutWeights(weights, chunks, response.mutable_weights());
        }
        if (policy->spaces)
          PutLabels(*policy->spaces, chunks, response.mutable_labels(),
                    {.numbered = true, .valuations = request->valuations()});
        RETURN_IF_ERROR(Send(writer, response));
      } while (chunks.Next());
      return absl::OkStatus();
    });
  }

  grpc::Status ExportPolicy(ServerContext* context, const v1::ExportPolicyRequest* request,
                            grpc::ServerWriter<v1::ExportPolicyResponse>* writer) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      constexpr size_t kPiece = 1 << 20;
      ASSIGN_OR_RETURN(const auto policy, host_.policies().Get(workspace, request->name()));
      const std::string file = WritePolicyFile(*policy);
      v1::ExportPolicyResponse response;
      for (size_t at = 0; at < file.size(); at += kPiece) {
        response.set_file(file.substr(at, kPiece));
        RETURN_IF_ERROR(Send(writer, response));
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Act(ServerContext* context, const v1::ActRequest* request,
                   v1::ActResponse* response) override {
    return gate_.Read(context, [&](const std::string& workspace) -> absl::Status {
      ASSIGN_OR_RETURN(const auto policy, host_.policies().Get(workspace, request->name()));
      const View<bool> allowed = ViewOf(request->allowed());
      const Spaces numbered{Labels(kMaxStates),
                            Labels(request->allowed_size() / std::max(request->state_size(), 1))};
      const Spaces& spaces = policy->spaces ? *policy->spaces : numbered;
      const States states{ViewOf(request->state()), ViewOf(request->state_vector()),
                          spaces.box.dimension()};
      RETURN_IF_ERROR(learn::CheckStates("state", states, spaces));
      RETURN_IF_ERROR(CheckStatesToActOn(states));
      if (policy->rule && policy->rule->of_beliefs) RETURN_IF_ERROR(pomdp::CheckBeliefs(states));
      RETURN_IF_ERROR(CheckAllowed(allowed, states.size(), spaces.actions.size()));
      const pomdp::VectorRule* rule = pomdp::VectorsOf(*policy);
      if (rule != nullptr && !allowed.empty())
        return Error(kBadOption, "alpha vectors are for a model that allows every action");
      const int32_t horizon =
          rule != nullptr ? rule->horizon() : static_cast<int32_t>(policy->stages.size());
      const int32_t stages = horizon == 0 ? INT32_MAX : horizon;
      if (request->stage() < 0 || request->stage() >= stages)
        return Error(kBadOption, "stage is {}; it must be from 0 to {}", request->stage(),
                     stages - 1);
      for (size_t i = 0; rule != nullptr && i < states.size(); ++i) {
        response->add_action(
            rule->Choose(pomdp::Belief::Of(states.Part(i, 1).numbers), request->stage()));
        response->add_probability(1);
      }
      if (rule != nullptr) return absl::OkStatus();
      std::mt19937_64 random(request->seed());
      const Policy now = horizon > 0 ? policy->Stage(request->stage()) : Policy();
      ASSIGN_OR_RETURN(const auto choices,
                       markval::Act(horizon > 0 ? now : *policy, states, spaces, allowed, random));
      PutChoices(choices, *response);
      return absl::OkStatus();
    });
  }

  grpc::Status ListPolicies(ServerContext* context, const v1::ListPoliciesRequest* request,
                            v1::ListPoliciesResponse* response) override {
    return policies_.List(context, request->page(), response->mutable_policies(),
                          response->mutable_next_page_token());
  }

  grpc::Status DeletePolicy(ServerContext* context, const v1::DeletePolicyRequest* request,
                            v1::DeletePolicyResponse* /*response*/) override {
    return policies_.Delete(context, request->name());
  }

 private:
  Host& host_;
  Gate& gate_;
  Resources<const Policy, v1::Policy> policies_;
};

}  // namespace

void DescribePolicy(const std::string& name, const Policy& policy, v1::Policy* message) {
  int32_t states = 0;
  int32_t previous = -1;
  const Array<Policy::Entry>& entries = policy.stages.empty() ? policy.entries : policy.stages[0];
  for (const Policy::Entry& entry : entries) {
    if (std::exchange(previous, entry.state) != entry.state) ++states;
  }
  message->set_name(name);
  message->set_states(states);
  message->set_deterministic(std::cmp_equal(states, entries.size()));
  message->set_stages(static_cast<int32_t>(policy.stages.size()));
  if (!policy.rule) return;
  EncodeAxes(*policy.spaces, message->mutable_box());
  message->set_features(policy.rule->features);
  if (const pomdp::VectorRule* rule = pomdp::VectorsOf(policy))
    message->set_vectors(static_cast<int32_t>(rule->vectors().action.size()));
}

std::unique_ptr<grpc::Service> MakePolicyService(Host& host, Gate& gate) {
  return std::make_unique<PolicyService>(host, gate);
}

}  // namespace markval
