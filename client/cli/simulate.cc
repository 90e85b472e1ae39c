// The command `simulate`.

#include <fmt/format.h>

#include <iostream>

#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/tables.h"
#include "client/cli/writers.h"

namespace markval::cli {
namespace {

Table TableOf(const v1::Transitions& rows, const v1::Labels& labels, const v1::Model& model) {
  Table table{static_cast<size_t>(rows.action_size()),
              {{"state", [&](int i) { return Label(labels.states(), rows.state(i)); }},
               {"action", [&](int i) { return Label(labels.actions(), rows.action(i)); }},
               {model.costs() ? "cost" : "reward", [&](int i) { return rows.reward(i); }},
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
  if (model.rates())
    table.columns.push_back({"holding_time", [&](int i) { return rows.holding_time(i); }});
  if (!model.unbuilt()) return table;
  const auto label = [&model](const google::protobuf::RepeatedField<double>& points) {
    return [&](int row) {
      std::string text;
      for (int at = row * model.state_variables_size();
           const v1::Variable& variable : model.state_variables()) {
        const double value = points[at++];
        text += fmt::format("{}{}={}", text.empty() ? "" : ", ", variable.name(),
                            variable.labels().empty() ? fmt::to_string(value)
                                                      : variable.labels(static_cast<int>(value)));
      }
      return text;
    };
  };
  table.columns[0].cell = label(rows.state_vector());
  table.columns[3].cell = label(rows.next_state_vector());
  return table;
}

// Writes a log as its parts come, so that memory does not grow with it.
class LogWriter {
 public:
  LogWriter(const v1::Model& model, std::ostream& out, bool json, bool to_file)
      : model_(model), out_(out), json_(json), to_file_(to_file) {}

  absl::Status Add(const v1::SimulateResponse& part) {
    labels_.MergeFrom(part.labels());
    const v1::Transitions& rows = part.transitions();
    if (rows.action().empty()) return absl::OkStatus();
    const bool first = transitions_ == 0;
    if (first) out_ << (json_ ? "{\n  \"log\": [" : to_file_ && !AllAscii() ? kByteOrderMark : "");
    (json_ ? WriteJsonPart : WriteCsvPart)(TableOf(rows, labels_, model_), first, out_);
    transitions_ += rows.action_size();
    truncated_ += std::ranges::count(rows.truncated(), true);
    return out_ ? absl::OkStatus() : absl::InternalError("cannot write the log");
  }

  // Returns the counts.
  Report Finish(int64_t episodes) {
    Note(fmt::format("{} transitions in {} episodes, of which {} were truncated", transitions_,
                     episodes, truncated_));
    Report counts{.facts = {{"transitions", transitions_},
                            {"episodes", episodes},
                            {"truncated", truncated_}}};
    if (!json_) return counts;
    out_ << ']';
    for (const auto& [name, count] : counts.facts)
      out_ << fmt::format(",\n  \"{}\": {}", name, std::get<int64_t>(count));
    out_ << "\n}\n";
    return counts;
  }

 private:
  bool AllAscii() const {
    return std::ranges::all_of(labels_.states(), IsAscii) &&
           std::ranges::all_of(labels_.actions(), IsAscii) &&
           std::ranges::all_of(labels_.observations(), IsAscii);
  }

  const v1::Model& model_;
  std::ostream& out_;
  const bool json_;
  const bool to_file_;
  v1::Labels labels_;
  int64_t transitions_ = 0;
  int64_t truncated_ = 0;
};

}  // namespace

absl::StatusOr<int> Simulate(const client::Client& client, const Arguments& arguments) {
  auto policy = PolicyOption(arguments);
  if (!policy.ok()) return policy.status();
  v1::SimulateRequest request;
  *request.mutable_policy() = *std::move(policy);
  request.set_episodes(arguments.episodes);
  request.set_max_steps(arguments.max_steps);
  request.set_seed(arguments.seed);
  const bool to_file = !arguments.output.empty();
  request.set_reward(arguments.reward);
  *request.mutable_parameters() = ParametersOf(arguments);
  v1::Model about;
  Report counts;
  const auto write = [&](std::ostream& out) {
    LogWriter log(about, out, to_file ? arguments.output.ends_with(".json") : arguments.json,
                  to_file);
    const absl::Status status =
        client.Simulate(request, [&](const v1::SimulateResponse& part) { return log.Add(part); });
    if (status.ok()) counts = log.Finish(arguments.episodes);
    return InPolicy(arguments, status);
  };
  const absl::Status status = WithModel(client, arguments, [&](const v1::Model& model) {
    request.set_model((about = model).name());
    return to_file ? Replace(arguments.output, write) : write(std::cout);
  });
  if (!status.ok()) return status;
  if (to_file && arguments.json) WriteJson(counts, /*to_file=*/false, /*saved=*/true, std::cout);
  if (!std::cout.flush()) return absl::InternalError("cannot write to standard output");
  return 0;
}

}  // namespace markval::cli
