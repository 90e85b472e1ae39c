// The command `simulate`.

#include <fmt/core.h>

#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/tables.h"

namespace markval::cli {

absl::StatusOr<int> Simulate(const client::Client& client, const Arguments& arguments) {
  auto policy = PolicyOption(arguments);
  if (!policy.ok()) return policy.status();
  v1::SimulateRequest request;
  *request.mutable_policy() = *std::move(policy);
  request.set_episodes(arguments.episodes);
  request.set_max_steps(arguments.max_steps);
  request.set_seed(arguments.seed);
  absl::StatusOr<v1::SimulateResponse> log;
  const absl::Status simulated = WithModel(client, arguments, [&](const v1::Model& model) {
    request.set_model(model.name());
    log = client.Simulate(request);
    return InFile(arguments.policy, log.status());
  });
  if (!simulated.ok()) return simulated;

  const v1::Transitions& rows = log->transitions();
  const v1::Labels& labels = log->labels();
  const int64_t truncated = std::ranges::count(rows.truncated(), true);
  Note(fmt::format("{} transitions in {} episodes, of which {} were truncated", rows.action_size(),
                   arguments.episodes, truncated));
  Table table{static_cast<size_t>(rows.action_size()),
              {{"state", [&](int i) { return Label(labels.states(), rows.state(i)); }},
               {"action", [&](int i) { return Label(labels.actions(), rows.action(i)); }},
               {"reward", [&](int i) { return rows.reward(i); }},
               {"next_state", [&](int i) { return Label(labels.states(), rows.next_state(i)); }},
               {"terminated", [&](int i) { return int64_t{rows.terminated(i)}; }},
               {"truncated", [&](int i) { return int64_t{rows.truncated(i)}; }},
               {"episode", [&](int i) { return int64_t{rows.lane(i)}; }},
               {"probability", [&](int i) { return rows.probability(i); }}}};
  if (!rows.observation().empty()) {
    table.columns[3] = {"observation",
                        [&](int i) { return Label(labels.observations(), rows.observation(i)); }};
    table.columns.erase(table.columns.begin());
  }
  const Report report{.facts = {{"transitions", int64_t{rows.action_size()}},
                                {"episodes", int64_t{arguments.episodes}},
                                {"truncated", truncated}},
                      .tables = {table},
                      .list = "log",
                      .data = true};
  if (absl::Status status = Publish(report, arguments); !status.ok()) return status;
  return 0;
}

}  // namespace markval::cli
