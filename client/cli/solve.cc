// The commands `solve` and `evaluate`.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "client/cli/commands.h"
#include "client/cli/input.h"

namespace markval::cli {
namespace {

// Shows on a terminal how many of the digits between the first bound and the tolerance are won.
class ProgressBar {
 public:
  ~ProgressBar() {
    if (shown_) std::cerr << "\r\033[K";
  }

  void Show(const v1::Progress& progress) {
    if (isatty(STDERR_FILENO) == 0) return;
    constexpr int kWidth = 30;
    const double digits = std::log10(progress.error_bound() / progress.tolerance());
    int done = 0;
    if (std::isfinite(digits) && digits > 0) {
      first_digits_ = std::max(first_digits_, digits);
      done = static_cast<int>(kWidth * (1 - digits / first_digits_));
    }
    std::cerr << fmt::format("\r\033[K[{:<{}}] error bound {:.1e} after {:.1f} s",
                             std::string(done, '#'), kWidth, progress.error_bound(),
                             progress.seconds());
    shown_ = true;
  }

 private:
  double first_digits_ = 0;
  bool shown_ = false;
};

absl::StatusOr<v1::Model> Upload(const client::Client& client, const std::string& path) {
  auto file = Open(path);
  if (!file.ok()) return file.status();
  auto model = client.LoadModel({}, **file);
  if (!model.ok()) return InFile(path, model.status());
  Note(fmt::format("{}: {} states, {} actions, {} transitions", path, model->states(),
                   model->actions(), model->transitions()));
  for (const std::string& note : model->notes()) Note(note);
  return model;
}

absl::StatusOr<v1::Answer> Ask(const client::Client& client, const Arguments& arguments) {
  const auto policy = PolicyOption(arguments);
  if (!policy.ok()) return policy.status();
  const bool hosted = IsHosted(arguments.input, arguments);
  const auto model = hosted ? client.GetModel(arguments.input) : Upload(client, arguments.input);
  if (absl::IsNotFound(model.status())) {
    return absl::NotFoundError(fmt::format("there is no file {}, and {}", arguments.input,
                                           std::string(model.status().message())));
  }
  if (!model.ok()) return model.status();
  const absl::Cleanup free_upload = [&] {
    if (!hosted) client.DeleteModel(model->name()).IgnoreError();
  };

  v1::Question question;
  question.set_model(model->name());
  if (arguments.gamma) question.set_gamma(*arguments.gamma);
  if (arguments.horizon) question.set_horizon(*arguments.horizon);
  if (arguments.tolerance) question.set_tolerance(*arguments.tolerance);
  if (arguments.time_limit) question.set_time_limit(*arguments.time_limit);
  question.set_average(arguments.average);
  question.set_minimize(arguments.minimize);
  question.set_q(arguments.q);
  question.set_occupancy(arguments.occupancy);
  question.set_stages(arguments.horizon && !arguments.output.empty());
  question.set_labels(true);
  ProgressBar bar;
  const auto show = [&](const v1::Progress& progress) { bar.Show(progress); };
  if (arguments.command == "solve") return client.Solve(question, show, arguments.save_policy);
  auto answer = client.Evaluate(question, *policy, show);
  return answer.ok() ? std::move(answer) : InFile(arguments.policy, answer.status());
}

Table StateTable(const v1::Answer& answer) {
  const v1::AnswerColumns& columns = answer.columns();
  const size_t states = answer.summary().states();
  Table table{states};
  table.columns.push_back({"state", [&, states](size_t row) {
                             return Label(answer.labels().states(),
                                          static_cast<int64_t>(row % states));
                           }});
  if (!columns.policy().empty()) {
    table.columns.push_back(
        {"action", [&](int row) { return Label(answer.labels().actions(), columns.policy(row)); },
         "policy"});
  }
  table.columns.push_back({answer.summary().has_gain() ? "bias" : "value",
                           [&](int row) { return columns.values(row); }, "values"});
  if (!columns.occupancy().empty()) {
    table.columns.push_back(
        {"occupancy", [&](int row) { return columns.occupancy(row); }, "occupancy"});
  }
  return table;
}

Report Describe(const v1::Answer& answer, const Arguments& arguments) {
  const v1::Summary& summary = answer.summary();
  const v1::AnswerColumns& columns = answer.columns();
  const v1::Labels& labels = answer.labels();
  Report report{.tables = {StateTable(answer)}};
  if (arguments.horizon && !arguments.output.empty()) {
    report.saved = report.tables[0];
    report.saved->rows = columns.values_size();
    report.saved->columns.insert(
        report.saved->columns.begin(),
        {"stage", [&](int64_t row) { return std::to_string(row / summary.states()); }});
    for (Table::Column& column : report.saved->columns) {
      if (!column.key.empty()) column.key.insert(0, "stage_");
    }
  }
  if (arguments.q) {
    report.tables.push_back(
        {static_cast<size_t>(columns.q_size()),
         {{"state", [&](int row) { return Label(labels.states(), columns.q_state(row)); }},
          {"action", [&](int row) { return Label(labels.actions(), columns.q_action(row)); }},
          {"q", [&](int row) { return columns.q(row); }, "q"}}});
  }
  if (summary.has_gain()) report.facts.emplace_back("gain", summary.gain());
  if (summary.has_start_value()) report.facts.emplace_back("start_value", summary.start_value());
  report.facts.emplace_back("error_bound", summary.error_bound());
  if (summary.has_occupancy_error()) {
    report.facts.emplace_back("occupancy_error", summary.occupancy_error());
  }
  const std::string reason = absl::AsciiStrToLower(v1::StopReason_Name(summary.stop_reason()));
  report.facts.emplace_back("stop_reason", reason.substr(std::string("stop_reason_").size()));
  report.facts.emplace_back("seconds", summary.seconds());
  report.decimals = std::clamp(static_cast<int>(0.99 - std::log10(summary.tolerance())), 2, 17);
  return report;
}

}  // namespace

absl::StatusOr<int> Solve(const client::Client& client, const Arguments& arguments) {
  const auto answer = Ask(client, arguments);
  if (!answer.ok()) return answer.status();
  if (absl::Status status = Publish(Describe(*answer, arguments), arguments); !status.ok()) {
    return status;
  }
  const v1::Summary& summary = answer->summary();
  if (summary.stop_reason() == v1::STOP_REASON_CONVERGED) return 0;
  Note(fmt::format("not converged: {} at an error bound of {:.2g}, short of the tolerance {:.2g}",
                   summary.stop_reason() == v1::STOP_REASON_TIME_LIMIT ? "time ran out"
                   : summary.stop_reason() == v1::STOP_REASON_ROUNDING
                       ? "rounding stopped the proof"
                       : "the solver stalled",
                   summary.error_bound(), summary.tolerance()));
  return 3;
}

}  // namespace markval::cli
