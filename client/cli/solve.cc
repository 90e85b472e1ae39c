// The commands `solve` and `evaluate`.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/tables.h"
#include "client/views/views.h"

namespace markval::cli {
namespace {

// Shows on a terminal how many of the digits between the first bound and the tolerance are won.
class ProgressBar {
 public:
  void Show(const v1::Progress& progress) {
    if (progress.has_building()) return line_.Show(progress.building());
    constexpr int kWidth = 30;
    const double digits = std::log10(progress.error_bound() / progress.tolerance());
    int done = 0;
    if (std::isfinite(digits) && digits > 0) {
      first_digits_ = std::max(first_digits_, digits);
      done = static_cast<int>(kWidth * (1 - digits / first_digits_));
    }
    line_.Show(fmt::format("[{:<{}}] error bound {:.1e} after {:.1f} s", std::string(done, '#'),
                           kWidth, progress.error_bound(), progress.seconds()));
  }

 private:
  double first_digits_ = 0;
  StatusLine line_;
};

bool IsWhole(double horizon) {
  return horizon == std::floor(horizon) && std::abs(horizon) <= INT32_MAX;
}

absl::StatusOr<v1::Question> Question(const Arguments& arguments) {
  auto features = Features(arguments);
  if (!features.ok()) return features.status();
  auto weights = TableFile(arguments.state_weights);
  if (!weights.ok()) return weights.status();
  auto terminal = TableFile(arguments.terminal_values);
  if (!terminal.ok()) return terminal.status();
  v1::Question question;
  *question.mutable_terminal_values() = *std::move(terminal);
  question.set_features(features->spec);
  *question.mutable_feature_table() = std::move(features->table);
  *question.mutable_state_weights() = *std::move(weights);
  question.set_weighting(arguments.weighting);
  question.set_feature_model(arguments.feature_model);
  if (arguments.lambda) question.set_lambda(*arguments.lambda);
  if (arguments.gamma) question.set_gamma(*arguments.gamma);
  if (arguments.horizon)
    IsWhole(*arguments.horizon) ? question.set_horizon(static_cast<int32_t>(*arguments.horizon))
                                : question.set_duration(*arguments.horizon);
  question.set_reward(arguments.reward);
  *question.mutable_parameters() = ParametersOf(arguments);
  if (arguments.tolerance) question.set_tolerance(*arguments.tolerance);
  if (arguments.time_limit) question.set_time_limit(*arguments.time_limit);
  question.set_average(arguments.average);
  question.set_minimize(arguments.minimize);
  question.set_q(arguments.q);
  question.set_occupancy(arguments.occupancy);
  question.set_stages(question.has_horizon() && !arguments.output.empty());
  question.set_episodes(arguments.episodes);
  question.mutable_targets()->Assign(arguments.targets.begin(), arguments.targets.end());
  question.set_reach(arguments.reach);
  question.set_seed(arguments.seed);
  question.set_labels(true);
  return question;
}

// Gives an evaluation the policy's action in each state where it is sure of one, if it is a table.
void AddOwnActions(const client::Client& client, const v1::PolicySource& policy,
                   v1::Answer& answer) {
  if (policy.uniform() || answer.columns().values().empty()) return;
  std::string name = policy.name();
  if (name.empty()) name = client.CreatePolicy("", policy).value_or(v1::Policy()).name();
  const v1::ReadPolicyResponse table = client.ReadPolicy(name).value_or(v1::ReadPolicyResponse());
  if (policy.name().empty()) client.DeletePolicy(name).IgnoreError();
  const v1::PolicyColumns& rows = table.columns();
  // A policy with no labels goes by index.
  const v1::Labels& names = table.labels().states().empty() ? table.labels() : answer.labels();
  std::unordered_map<Cell, int32_t> number;
  for (int32_t action = 0; action < answer.summary().actions(); ++action)
    number[Label(names.actions(), action)] = action;
  std::unordered_map<Cell, int32_t> taken;
  for (int i = 0; i < rows.state_size(); ++i) {
    const auto action = number.find(Label(table.labels().actions(), rows.action(i)));
    if (rows.probability(i) == 1 && action != number.end())
      taken[Label(table.labels().states(), rows.state(i))] = action->second;
  }
  for (int32_t state = 0; !taken.empty() && state < answer.summary().states(); ++state) {
    const auto own = taken.find(Label(names.states(), state));
    answer.mutable_columns()->add_policy(own == taken.end() ? -1 : own->second);
  }
}

// `solved` has the model and the question.
absl::Status Ask(const client::Client& client, const Arguments& arguments,
                 const v1::PolicySource& policy, views::Solved& solved) {
  ProgressBar bar;
  const auto show = [&](const v1::Progress& progress) {
    bar.Show(progress);
    if (!progress.has_building()) solved.progress.push_back(progress);
  };
  auto answer = arguments.command == "solve"
                    ? client.Solve(solved.question, show, arguments.save_policy)
                    : client.Evaluate(solved.question, policy, show);
  if (!answer.ok()) return InPolicy(arguments, answer.status());
  solved.answer = *std::move(answer);
  if (!arguments.compare) return absl::OkStatus();
  if (!arguments.horizon) AddOwnActions(client, policy, solved.answer);
  v1::Question optimum = solved.question;
  optimum.clear_episodes();
  optimum.clear_seed();
  answer = client.Solve(optimum, [&](const v1::Progress& progress) { bar.Show(progress); });
  if (!answer.ok()) return answer.status();
  solved.best = *std::move(answer);
  return absl::OkStatus();
}

// Whether no state's gain is told apart from the answer's own.
bool SameGain(const v1::Answer& answer) {
  const v1::Summary& summary = answer.summary();
  return std::ranges::all_of(answer.columns().gains(), [&](double gain) {
    return summary.has_gain() && std::abs(gain - summary.gain()) <= 2 * summary.error_bound();
  });
}

// Adds the optimum beside a policy's values. Biases have no common zero, so they give no loss.
void AddBest(const v1::Answer& answer, const v1::Answer& best, Report& report) {
  const v1::Summary& summary = best.summary();
  if (summary.has_gain()) report.facts.emplace_back("best_gain", summary.gain());
  if (summary.has_start_value())
    report.facts.emplace_back("best_start_value", summary.start_value());
  report.facts.emplace_back("best_error_bound", summary.error_bound());
  if (report.tables.empty()) return;
  std::vector<Table::Column>& columns = report.tables[0].columns;
  columns.push_back(
      {"best_action",
       [&](int row) { return Label(best.labels().actions(), best.columns().policy(row)); },
       "best_policy"});
  if (!best.columns().gains().empty()) {
    if (!SameGain(answer) || !SameGain(best))
      columns.push_back(
          {"best_gain", [&](int row) { return best.columns().gains(row); }, "best_gains"});
    return;
  }
  columns.push_back(
      {"best_value", [&](int row) { return best.columns().values(row); }, "best_values"});
  columns.push_back({"loss",
                     [&](int row) {
                       const auto [own, optimum] =
                           std::pair(answer.columns().values(row), best.columns().values(row));
                       return own == optimum ? 0 : std::abs(own - optimum);
                     },
                     "loss"});
}

// Rounded like values, a small bound would read as 0.
Table PhaseTable(const v1::Summary& summary, bool json) {
  const auto bound = [&summary, json](int row) {
    const double own = summary.phases(row).error_bound();
    return json ? Cell(own) : Cell(fmt::format("{:.3g}", own));
  };
  return {static_cast<size_t>(summary.phases_size()),
          {{"phase", [&](int row) { return summary.phases(row).name(); }},
           {"steps", [&](int row) { return summary.phases(row).steps(); }, "phase_steps"},
           {"work", [&](int row) { return int64_t{std::llround(summary.phases(row).work())}; },
            "phase_work"},
           {"error_bound", bound, "phase_error_bounds"}}};
}

// A common gain is left to the facts, unless `every_column`.
Table StateTable(const v1::Answer& answer, bool every_column) {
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
  if (!columns.gains().empty() && (every_column || !SameGain(answer)))
    table.columns.push_back({"gain", [&](int row) { return columns.gains(row); }, "gains"});
  table.columns.push_back({columns.gains().empty() ? "value" : "bias",
                           [&](int row) { return columns.values(row); }, "values"});
  if (!columns.occupancy().empty()) {
    table.columns.push_back(
        {"occupancy", [&](int row) { return columns.occupancy(row); }, "occupancy"});
  }
  return table;
}

// What is particular to a POMDP.
Report DescribeStart(const v1::Answer& answer) {
  const v1::Summary& summary = answer.summary();
  Report report;
  if (summary.has_interval()) {
    report.facts.emplace_back("episodes", summary.iterations());
    report.lists.push_back({"interval", {summary.interval().low(), summary.interval().high()}});
    return report;
  }
  report.facts = {{"lower_bound", summary.lower_bound()},
                  {"upper_bound", summary.upper_bound()},
                  {"action", Label(answer.labels().actions(), summary.action())}};
  if (answer.has_vectors()) AddVectors(answer.vectors(), answer.labels(), report);
  AddWeights(answer.weights(), answer.feature_model(), report);
  return report;
}

Report Describe(const views::Solved& solved, const Arguments& arguments) {
  const v1::Answer& answer = solved.answer;
  const v1::Summary& summary = answer.summary();
  const v1::AnswerColumns& columns = answer.columns();
  const v1::Labels& labels = answer.labels();
  const bool hidden = solved.model.observations() > 0;
  const bool property = !solved.question.property().empty();
  Report report = hidden ? DescribeStart(answer) : Report();
  if (!columns.values().empty()) report.tables = {StateTable(answer, arguments.json)};
  if (arguments.compare) AddBest(answer, solved.best, report);
  if (!hidden && solved.question.stages()) {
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
  if (arguments.explain) report.tables.push_back(PhaseTable(summary, arguments.json));
  if (solved.question.has_horizon())
    report.facts.emplace_back("horizon", int64_t{solved.question.horizon()});
  if (solved.question.has_duration())
    report.facts.emplace_back("horizon", solved.question.duration());
  if (summary.has_start_range())
    report.lists.push_back(
        {"start_range", {summary.start_range().low(), summary.start_range().high()}});
  if (summary.has_gain()) report.facts.emplace_back("gain", summary.gain());
  if (summary.has_start_value()) report.facts.emplace_back("start_value", summary.start_value());
  if (summary.has_start_error_bound() && (arguments.reach || property || arguments.json))
    report.facts.emplace_back("start_error_bound", summary.start_error_bound());
  if (!hidden || answer.has_vectors())
    report.facts.emplace_back("error_bound", summary.error_bound());
  if (summary.has_approximation()) {
    const v1::Approximation& cost = summary.approximation();
    report.facts.emplace_back("feature_error", cost.error());
    report.facts.emplace_back("least_error", cost.least_error());
    if (cost.has_bound()) report.facts.emplace_back("feature_error_bound", cost.bound());
    if (cost.has_rank()) report.facts.emplace_back("rank", int64_t{cost.rank()});
    AddWeights(answer.weights(), answer.feature_model(), report);
  }
  if (summary.has_occupancy_error()) {
    report.facts.emplace_back("occupancy_error", summary.occupancy_error());
  }
  const std::string reason = absl::AsciiStrToLower(v1::StopReason_Name(summary.stop_reason()));
  report.facts.emplace_back("stop_reason", reason.substr(std::string("stop_reason_").size()));
  report.facts.emplace_back("seconds", summary.seconds());
  report.decimals = static_cast<int>(
      std::clamp(0.99 - std::log10(summary.tolerance()), hidden ? 6.0 : 2.0, hidden ? 12.0 : 17.0));
  if (std::isfinite(summary.error_bound())) report.noise = summary.error_bound();
  report.noise_of_facts = summary.has_start_error_bound()
                              ? std::min(report.noise, summary.start_error_bound())
                              : report.noise;
  return report;
}

// Returns the exit status.
int NoteShortfall(const v1::Summary& summary) {
  if (summary.stop_reason() == v1::STOP_REASON_CONVERGED) return 0;
  const char* const cause = summary.stop_reason() == v1::STOP_REASON_TIME_LIMIT ? "time ran out"
                            : summary.stop_reason() == v1::STOP_REASON_ROUNDING
                                ? "rounding stopped the proof"
                                : "the solver stalled";
  Note(summary.error_bound() <= summary.tolerance()
           ? fmt::format(
                 "not converged: {} before the start value, bias or occupancy was accurate enough",
                 cause)
           : fmt::format(
                 "not converged: {} at an error bound of {:.2g}, short of the tolerance {:.2g}",
                 cause, summary.error_bound(), summary.tolerance()));
  return 3;
}

bool WantsOneValue(const Arguments& arguments) {
  return arguments.asked.size() == 1 && arguments.output.empty() && arguments.report.empty();
}

absl::StatusOr<int> AskOne(const client::Client& client, const Arguments& arguments,
                           const v1::PolicySource& policy, views::Solved& solved) {
  if (!arguments.asked.empty()) solved.question.set_property(arguments.asked[0]);
  solved.question.set_summary_only(WantsOneValue(arguments));
  absl::Status status = Ask(client, arguments, policy, solved);
  if (!status.ok()) return status;
  if (solved.model.unbuilt())
    Note(fmt::format("{}: the property needs {} states", arguments.input,
                     solved.answer.summary().states()));
  std::ranges::for_each(solved.answer.summary().notes(), Note);
  status = Publish(Describe(solved, arguments), arguments);
  if (!arguments.report.empty())
    status.Update(WritePage(views::SolveView(Title(arguments), solved), arguments));
  if (!status.ok()) return status;
  const bool best_fell_short =
      arguments.compare && solved.best.summary().stop_reason() != v1::STOP_REASON_CONVERGED;
  return NoteShortfall((best_fell_short ? solved.best : solved.answer).summary());
}

// Gives a row for each property. One that is refused does not keep the others from being asked.
absl::StatusOr<int> AskSeveral(const client::Client& client, const Arguments& arguments,
                               const v1::PolicySource& policy, views::Solved& solved) {
  if (arguments.compare || !(arguments.report + arguments.save_policy).empty())
    return absl::InvalidArgumentError(
        "--compare, --report and --save-policy need just one property");
  std::vector<std::string> asked = arguments.asked;
  for (const v1::Property& property : solved.model.properties()) {
    if (arguments.asked.empty()) asked.push_back(property.name());
  }
  if (asked.empty())
    return absl::InvalidArgumentError(arguments.properties + ": the file has no properties");
  std::vector<v1::Summary> answers;
  int exit_status = 0;
  solved.question.set_summary_only(true);
  for (const std::string& property : asked) {
    solved.question.set_property(property);
    const absl::Status status = Ask(client, arguments, policy, solved);
    if (!status.ok() && !absl::IsInvalidArgument(status) && !absl::IsFailedPrecondition(status))
      return status;
    if (!status.ok()) Note(fmt::format("error: {}: {}", property, std::string(status.message())));
    answers.push_back(status.ok() ? solved.answer.summary() : v1::Summary());
    const int own = status.ok() ? NoteShortfall(answers.back()) : 2;
    if (own != 0 && exit_status != 2) exit_status = own;
  }
  const absl::Status status =
      Publish(PropertyReport(solved.model, asked, answers, arguments), arguments);
  if (!status.ok()) return status;
  return exit_status;
}

}  // namespace

absl::StatusOr<int> Solve(const client::Client& client, const Arguments& arguments) {
  const auto policy = PolicyOption(arguments);
  if (!policy.ok()) return policy.status();
  auto question = Question(arguments);
  if (!question.ok()) return question.status();
  views::Solved solved{.question = *std::move(question)};
  const bool several =
      arguments.asked.size() > 1 || (arguments.asked.empty() && !arguments.properties.empty());
  absl::StatusOr<int> result;
  Arguments reading = arguments;
  reading.unbuilt = WantsOneValue(arguments) &&
                    (arguments.start + arguments.policy + arguments.save_policy).empty();
  const absl::Status status = WithModel(client, reading, [&](const v1::Model& model) {
    solved.model = model;
    solved.question.set_model(model.name());
    return (result = (several ? AskSeveral : AskOne)(client, arguments, *policy, solved)).status();
  });
  return status.ok() ? result : status;
}

}  // namespace markval::cli
