// The commands `inspect` and `track`.

#include <fmt/format.h>

#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/tables.h"

namespace markval::cli {
namespace {

absl::StatusOr<int32_t> Find(const char* kind,
                             const google::protobuf::RepeatedPtrField<std::string>& labels,
                             int32_t count, const std::string& label) {
  for (int32_t i = 0; i < count; ++i) {
    if (Label(labels, i) == Cell(label)) return i;
  }
  return absl::InvalidArgumentError(fmt::format("the model has no {} {}", kind, label));
}

absl::Status Follow(const client::Client& client, const std::string& name,
                    const Arguments& arguments) {
  const auto model = client.GetModel(name);
  const auto content = client.ReadModel(name);
  if (!model.ok() || !content.ok()) return model.ok() ? content.status() : model.status();
  const v1::Labels& labels = content->labels();
  v1::UpdateBeliefsRequest request;
  request.set_model(name);
  auto now = client.UpdateBeliefs(request);
  double chance = 1;
  for (size_t i = 0; now.ok() && i < arguments.steps.size(); i += 2) {
    const auto action = Find("action", labels.actions(), model->actions(), arguments.steps[i]);
    const auto seen =
        Find("observation", labels.observations(), model->observations(), arguments.steps[i + 1]);
    if (!action.ok() || !seen.ok()) return action.ok() ? seen.status() : action.status();
    *request.mutable_belief() = now->belief();
    request.mutable_action()->Assign(&*action, &*action + 1);
    request.mutable_observation()->Assign(&*seen, &*seen + 1);
    now = client.UpdateBeliefs(request);
    if (!now.ok())
      return {now.status().code(),
              fmt::format("step {}: {}", i / 2 + 1, std::string(now.status().message()))};
    chance *= now->probability(0);
  }
  if (!now.ok()) return now.status();
  const Table table{static_cast<size_t>(now->belief_size()),
                    {{"state", [&](int i) { return Label(labels.states(), i); }},
                     {"belief", [&](int i) { return now->belief(i); }, "belief"}}};
  return Publish({.facts = {{"probability", chance}}, .tables = {table}}, arguments);
}

}  // namespace

absl::StatusOr<int> Inspect(const client::Client& client, const Arguments& arguments) {
  const absl::Status status = WithModel(client, arguments, [&](const v1::Model& model) {
    const auto chain = client.InspectModel(model.name());
    if (!chain.ok()) return chain.status();
    Report report{
        .facts = {{"irreducible", chain->irreducible()},
                  {"closed_classes", int64_t{chain->closed_classes()}},
                  {"period", int64_t{chain->period()}},
                  {"distinguishable", fmt::to_string(fmt::join(chain->distinguishable(), ", "))},
                  {"convergence", chain->guaranteed() ? "guaranteed" : "unknown"},
                  {"reason", chain->reason()}}};
    if (!chain->reset_action().empty()) {
      report.tables = {
          {static_cast<size_t>(chain->reset_action_size()),
           {{"reset_action", [&](int i) { return chain->reset_action(i); }},
            {"reset_observation", [&](int i) { return chain->reset_observation(i); }}}}};
      report.list = "resets";
    }
    return Publish(report, arguments);
  });
  if (!status.ok()) return status;
  return 0;
}

absl::StatusOr<int> Track(const client::Client& client, const Arguments& arguments) {
  if (arguments.steps.size() % 2 != 0)
    return absl::InvalidArgumentError("each action needs an observation after it");
  const absl::Status status = WithModel(client, arguments, [&](const v1::Model& model) {
    return Follow(client, model.name(), arguments);
  });
  if (!status.ok()) return status;
  return 0;
}

}  // namespace markval::cli
