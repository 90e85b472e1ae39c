#include "client/cli/answers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "absl/strings/ascii.h"
#include "client/cli/tables.h"

namespace markval::cli {
namespace {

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
  if (!columns.deviation().empty())
    table.columns.push_back({"deviation",
                             [&](int row) {
                               return row < columns.deviation_size() ? Cell(columns.deviation(row))
                                                                     : Cell();
                             },
                             "deviation"});
  if (std::cmp_equal(columns.occupancy_size(), states)) {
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

// A row for each pair or, for the chances of several stages, for each stage and pair.
Table PairTable(const v1::Answer& answer, size_t rows) {
  const v1::AnswerColumns& columns = answer.columns();
  const int pairs = columns.q_state_size();
  Table table{rows,
              {{"state",
                [&, pairs](int row) {
                  return Label(answer.labels().states(), columns.q_state(row % pairs));
                }},
               {"action", [&, pairs](int row) {
                  return Label(answer.labels().actions(), columns.q_action(row % pairs));
                }}}};
  if (std::cmp_greater(rows, pairs))
    table.columns.insert(table.columns.begin(),
                         {"stage", [pairs](int row) { return std::to_string(row / pairs); }});
  return table;
}

// A random policy is saved as its chances, and people are shown those that are not 0 or 1.
void AddChances(const v1::Answer& answer, bool json, Report& report) {
  const v1::AnswerColumns& columns = answer.columns();
  const int pairs = columns.q_state_size();
  const auto with_chances = [&](int rows) {
    Table table = PairTable(answer, rows);
    table.columns.push_back({"probability", [&](int row) { return columns.chances(row); },
                             rows > pairs ? "stage_chances" : "chances"});
    return table;
  };
  if (!json || columns.chances_size() > pairs) report.saved = with_chances(columns.chances_size());
  const auto rows = std::make_shared<std::vector<size_t>>();
  for (int row = 0; row < pairs; ++row) {
    if (json || (columns.chances(row) > 0 && columns.chances(row) < 1)) rows->push_back(row);
  }
  Table table = with_chances(pairs);
  table.rows = rows->size();
  for (Table::Column& column : table.columns)
    column.cell = [rows, cell = column.cell](size_t row) { return cell((*rows)[row]); };
  if (table.rows > 0) report.tables.push_back(std::move(table));
}

void AddGradient(const v1::Answer& answer, Report& report) {
  Table table = PairTable(answer, answer.columns().q_state_size());
  for (const v1::Numbers& one : answer.gradient())
    table.columns.push_back(
        {"by " + one.name(), [&](int row) { return one.values(row); }, "gradient." + one.name()});
  report.tables.push_back(std::move(table));
}

void AddTrace(const v1::Answer& answer, Report& report) {
  const int states = answer.summary().states();
  report.tables.push_back(
      {static_cast<size_t>(answer.columns().occupancy_size()),
       {{"stage", [states](int row) { return std::to_string(row / states); }},
        {"state", [&, states](int row) { return Label(answer.labels().states(), row % states); }},
        {"occupancy", [&](int row) { return answer.columns().occupancy(row); }, "trace"}}});
}

void AddFollowUps(const v1::Summary& summary, Report& report) {
  if (summary.totals_size() > 0) {
    Table& table = report.tables.emplace_back(
        Table{static_cast<size_t>(summary.totals_size()),
              {{"reward", [&](int row) { return summary.totals(row).name(); }},
               {"total", [&](int row) { return summary.totals(row).value(); }, "totals"}}});
    const auto price = [&](int row) {
      return summary.totals(row).has_price() ? Cell(summary.totals(row).price()) : Cell();
    };
    if (std::ranges::any_of(summary.totals(), &v1::Total::has_price))
      table.columns.push_back({"price", price, "prices"});
  }
  if (summary.quantiles_size() > 0) {
    const auto& all = summary.quantiles();
    report.tables.push_back(
        {static_cast<size_t>(all.size()),
         {{"level", [&](int row) { return fmt::format("{}", all[row].level()); }},
          {"quantile", [&](int row) { return all[row].value(); }, "quantiles"},
          {"low", [&](int row) { return all[row].interval().low(); }, "quantile_lows"},
          {"high", [&](int row) { return all[row].interval().high(); }, "quantile_highs"},
          {"tail mean", [&](int row) { return all[row].tail_mean(); }, "tail_means"},
          {"tail low", [&](int row) { return all[row].tail_interval().low(); }, "tail_lows"},
          {"tail high", [&](int row) { return all[row].tail_interval().high(); }, "tail_highs"}}});
  }
  if (!summary.has_rules()) return;
  report.tables.push_back(
      {static_cast<size_t>(summary.rules().lines_size()),
       {{"", [](int row) { return std::to_string(row + 1); }},
        {"rule", [&](int row) { return summary.rules().lines(row); }, "rules"}}});
  report.facts.emplace_back("rules_share", summary.rules().share());
  report.facts.emplace_back("rules_loss", summary.rules().loss());
}

Table DrawTable(const v1::Answer& answer) {
  Table table{static_cast<size_t>(answer.draws(0).values_size()),
              {{"draw", [](int64_t row) { return row; }}}};
  for (const v1::Numbers& one : answer.draws()) {
    table.columns.push_back({one.name(), [&](int row) {
                               const double value = one.values(row);
                               return one.name() == "converged" ? Cell(value != 0)
                                      : one.name() == "action"  ? Label(answer.labels().actions(),
                                                                        static_cast<int64_t>(value))
                                                                : Cell(value);
                             }});
  }
  return table;
}

}  // namespace

Report Describe(const views::Solved& solved, const Arguments& arguments) {
  const v1::Answer& answer = solved.answer;
  const v1::Summary& summary = answer.summary();
  const v1::AnswerColumns& columns = answer.columns();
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
  if (!answer.draws().empty()) report = {.tables = {DrawTable(answer)}, .list = "draws"};
  if (!columns.chances().empty())
    AddChances(answer, arguments.json || arguments.output.ends_with(".json"), report);
  if (!answer.gradient().empty()) AddGradient(answer, report);
  if (columns.occupancy_size() > summary.states()) AddTrace(answer, report);
  AddFollowUps(summary, report);
  if (arguments.q) {
    report.tables.push_back(PairTable(answer, columns.q_size()));
    report.tables.back().columns.push_back({"q", [&](int row) { return columns.q(row); }, "q"});
  }
  if (summary.has_interval() && !hidden)
    report.lists.push_back({"interval", {summary.interval().low(), summary.interval().high()}});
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

}  // namespace markval::cli
