#include "server/rpc/cluster_upload.h"

#include "server/core/question/definition.h"
#include "server/formats/umb.h"
#include "server/rpc/columns.h"

namespace markval {
namespace {

using Upload = link::Cluster::Upload;

absl::Status Lacks(std::string_view what) {
  return Error(kBadOption, "a model on a cluster cannot have {}", what);
}

absl::Status CheckKind(const Model& model) {
  return model.uniform_rate > 0  ? Lacks("rates")
         : model.has_intervals() ? Lacks("intervals")
         : model.sensor          ? Lacks("observations")
                                 : absl::OkStatus();
}

absl::StatusOr<Model> PassColumns(const v1::ModelSpec& spec, ModelUpload& requests,
                                  Upload& upload) {
  if (spec.states() < 0 || spec.states() > kMaxClusterStates) {
    return Error(spec.states() < 0 ? kBadModel : kOverLimit,
                 "states is {}; it must be from 1 to {}", spec.states(), kMaxClusterStates);
  }
  Spaces spaces;
  bool has_pairs = false;
  bool has_outcomes = false;
  RETURN_IF_ERROR(requests.ForEach([&](const v1::CreateModelRequest& request) -> absl::Status {
    if (!request.rewards().empty())
      return Lacks("named rewards in arrays; give one reward, or use rules or a UMB file");
    if (request.has_observations()) return Lacks("observations");
    if (!request.outcomes().low().empty()) return Lacks("intervals");
    has_pairs |= !request.columns().state().empty();
    has_outcomes |= !request.outcomes().state().empty();
    if (!request.file().empty() || request.has_frame() || request.has_rules() ||
        (has_pairs && has_outcomes))
      return MixedUpload();
    RETURN_IF_ERROR(AppendLabels(request.labels(), kBadModel, spaces));
    Array<Transition> outcomes;
    Array<double> none;
    RETURN_IF_ERROR(AddOutcomes(request.outcomes(), outcomes, none, none));
    RETURN_IF_ERROR(upload.Add(outcomes));
    const ModelChunk chunk = ChunkOf(request.columns());
    RETURN_IF_ERROR(CheckSizes(chunk));
    return upload.Add(chunk);
  }));
  if (spaces.states.size() == 0) spaces.states = Labels(spec.states());
  if (spaces.states.size() != spec.states())
    return Error(kBadModel, "there are {} state labels for {} states", spaces.states.size(),
                 spec.states());
  return Model{.spaces = std::make_shared<const Spaces>(std::move(spaces))};
}

// Returns the rest of it.
absl::StatusOr<Model> PassWhole(const Model& model, Upload& upload) {
  RETURN_IF_ERROR(CheckKind(model));
  const Dynamics& dynamics = model.dynamics;
  Array<int32_t> next;
  Array<double> others;
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    for (const uint32_t pair : dynamics.pairs(state)) {
      next.clear();
      others.clear();
      for (const int32_t column : dynamics.rows.columns(dynamics.row(pair)))
        next.push_back(column + dynamics.shift(pair));
      for (size_t r = 1; r < model.named_rewards.size(); ++r)
        others.push_back(model.Reward(r)[pair]);
      const auto successors = static_cast<int32_t>(next.size());
      const double ending = dynamics.ending(pair);
      RETURN_IF_ERROR(upload.Add({{&state, 1},
                                  {&model.action[pair], 1},
                                  {&model.reward[pair], 1},
                                  {&successors, 1},
                                  {&ending, dynamics.termination.empty() ? 0U : 1U},
                                  next,
                                  dynamics.chances(pair)},
                                 others));
    }
  }
  RETURN_IF_ERROR(upload.Add({.start = model.start}));
  Model rest{.spaces = model.spaces,
             .definition = {.parameters = model.definition.parameters},
             .gamma = model.gamma,
             .costs = model.costs,
             .one_cost = model.one_cost,
             .no_rewards = model.no_rewards,
             .several_rewards = model.several_rewards,
             .notes = model.notes};
  for (const NamedReward& reward : model.named_rewards) rest.named_rewards.push_back({reward.name});
  return rest;
}

// The states of a model whose rules the ranks can build, or nothing if it has none such.
absl::StatusOr<std::optional<Variables>> AllStates(const Model& model) {
  if (model.definition.rules.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const rules::Rules rules, question::RulesOf(model.definition, {}));
  if (rules.reachable) return std::nullopt;
  if (rules.states.combinations() <= kMaxClusterStates) return rules.states;
  return Error(kOverLimit,
               "the variables have {:.4g} combinations of values; the limit on a cluster is {}",
               rules.states.combinations(), kMaxClusterStates);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Model>> PlaceOnCluster(const v1::ModelSpec& spec,
                                                            bool has_rules, ModelUpload& upload,
                                                            Host& host,
                                                            const link::Cluster::Caller& caller) {
  link::Cluster& cluster = host.cluster();
  RETURN_IF_ERROR(cluster.CheckHasLauncher());
  if (spec.rates()) return Lacks("rates");
  if (spec.unbuilt()) return Error(kBadOption, "a model on a cluster is always built");
  ASSIGN_OR_RETURN(std::unique_ptr<Upload> pieces, cluster.NewUpload(!spec.name().empty()));
  ASSIGN_OR_RETURN(const std::unique_ptr<DiskFile> archive, cluster.NewFile());
  const bool columns = !has_rules && spec.states() != 0;
  ASSIGN_OR_RETURN(Model model,
                   columns ? PassColumns(spec, upload, *pieces)
                           : ReadGivenModel(spec, has_rules, upload, host.pool(), archive.get()));
  if (archive->size() > 0) {
    ASSIGN_OR_RETURN(const std::unique_ptr<DiskFile> room, cluster.NewFile());
    ASSIGN_OR_RETURN(model,
                     PassUmb(*archive, *room, [&](const ModelChunk& chunk, View<double> others) {
                       return pieces->Add(chunk, others);
                     }));
    RETURN_IF_ERROR(CheckKind(model));
  }
  ASSIGN_OR_RETURN(const std::optional<Variables> variables, AllStates(model));
  const bool passed = columns || archive->size() > 0;
  v1::ModelSpec rest = spec;
  rest.clear_start();
  rest.set_unbuilt(variables.has_value());
  ASSIGN_OR_RETURN(model,
                   CompleteModel(rest, std::move(model), host, caller.cancelled, caller.building));
  if (variables) {
    pieces.reset();
    model.spaces = std::make_shared<const Spaces>(
        Labels(std::make_shared<const Valuations>(*variables)), model.spaces->actions);
  } else if (!passed) {
    ASSIGN_OR_RETURN(model, PassWhole(model, *pieces));
  }
  const Labels& states = model.spaces->states;
  model.cluster = {.states = states.size(),
                   .variables = variables.value_or(Variables()),
                   .normalize = passed && spec.normalize()};
  if (!spec.start().empty()) {
    ASSIGN_OR_RETURN(model.cluster->start, question::FindState("start", spec.start(), states));
  }
  return cluster.Add(std::move(model), std::move(pieces), caller);
}

}  // namespace markval
