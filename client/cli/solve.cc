// The commands `solve` and `evaluate`.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cli/answers.h"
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
  v1::Question question = arguments.question;
  for (const auto& [path, field] :
       {std::pair(&arguments.rewards, &v1::Question::mutable_reward_table),
        {&arguments.initial_values, &v1::Question::mutable_initial_values},
        {&arguments.by_stage, &v1::Question::mutable_stage_table},
        {&arguments.sweep, &v1::Question::mutable_draw_table}}) {
    auto table = TableFile(*path);
    if (!table.ok()) return table.status();
    if (!path->empty()) *(question.*field)() = *std::move(table);
  }
  const auto add = [](const std::pair<std::string, double>& setting, v1::Parameter* message) {
    message->set_name(setting.first);
    message->set_value(setting.second);
  };
  for (const auto& bound : arguments.at_most) add(bound, question.add_at_most());
  for (const auto& bound : arguments.at_least) add(bound, question.add_at_least());
  question.set_adversary(!arguments.export_adversary.empty());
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
  if (arguments.reward.find('=') == std::string::npos) {
    question.set_reward(arguments.reward);
  } else {
    for (const absl::string_view part : absl::StrSplit(arguments.reward, ',')) {
      const auto weight = ParseSetting(std::string(part));
      if (!weight)
        return absl::InvalidArgumentError("a mixture of rewards must be like qaly=30000,cost=-1");
      add(*weight, question.add_mixture());
    }
  }
  *question.mutable_parameters() = ParametersOf(arguments);
  if (arguments.tolerance) question.set_tolerance(*arguments.tolerance);
  if (arguments.time_limit) question.set_time_limit(*arguments.time_limit);
  question.set_average(arguments.average);
  question.set_minimize(arguments.minimize);
  question.set_q(arguments.q);
  question.set_occupancy(arguments.occupancy);
  question.set_stages(question.has_horizon() && !arguments.output.empty() &&
                      arguments.sweep.empty());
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
  if (!arguments.sweep.empty())
    return absl::InvalidArgumentError("--compare does not go with --sweep");
  optimum.clear_quantiles();
  optimum.clear_episodes();
  optimum.clear_seed();
  answer = client.Solve(optimum, [&](const v1::Progress& progress) { bar.Show(progress); });
  if (!answer.ok()) return answer.status();
  solved.best = *std::move(answer);
  return absl::OkStatus();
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
  return arguments.asked.size() == 1 &&
         (arguments.output + arguments.report + arguments.sweep + arguments.export_adversary)
             .empty();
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
  if (solved.question.adversary()) {
    v1::ReadModelResponse adversary;
    *adversary.mutable_outcomes() = solved.answer.adversary();
    *adversary.mutable_labels() = solved.answer.labels();
    status.Update(WriteFile(ModelReport(adversary, solved.model), arguments.export_adversary));
  }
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
  reading.normalize |=
      arguments.question.has_confidence() && std::filesystem::exists(arguments.input);
  reading.unbuilt =
      WantsOneValue(arguments) &&
      (arguments.start + arguments.policy + arguments.save_policy + arguments.launcher).empty();
  const absl::Status status = WithModel(client, reading, [&](const v1::Model& model) {
    solved.model = model;
    solved.question.set_model(model.name());
    return (result = (several ? AskSeveral : AskOne)(client, arguments, *policy, solved)).status();
  });
  return status.ok() ? result : status;
}

}  // namespace markval::cli
