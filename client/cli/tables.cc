#include "client/cli/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace markval::cli {
namespace {

template <typename Column>
std::vector<double> List(const Column& column) {
  return {column.begin(), column.end()};
}

}  // namespace

Cell Label(const google::protobuf::RepeatedPtrField<std::string>& labels, int64_t index) {
  if (index < 0) return {};
  return labels.empty() ? std::to_string(index) : labels[static_cast<int>(index)];
}

void AddWeights(const v1::Weights& weights, const v1::FeatureModel& model, Report& report) {
  if (!weights.values().empty()) report.lists.emplace_back("weights", List(weights.values()));
  if (!weights.thin().empty()) report.lists.emplace_back("thin_anchors", List(weights.thin()));
  if (model.reward().empty()) return;
  report.lists.emplace_back("feature_reward", List(model.reward()));
  report.tables.push_back(
      {static_cast<size_t>(model.row_size()),
       {{"feature", [&](int e) { return std::to_string(model.row(e)); }},
        {"next_feature", [&](int e) { return std::to_string(model.column(e)); }},
        {"transition", [&](int e) { return model.transition(e); }, "feature_transitions"}}});
}

void AddVectors(const v1::Vectors& vectors, const v1::Labels& labels, Report& report) {
  const int states = vectors.states();
  report.facts.emplace_back("vectors", int64_t{vectors.action_size()});
  report.own_format = [&vectors, states](std::ostream& out) {
    if (!vectors.stage().empty() && *vectors.stage().rbegin() > 0) {
      return absl::InvalidArgumentError(
          "an .alpha file cannot hold a policy with several stages; write .json to read it, or use "
          "--server and --save-policy to use it again");
    }
    for (int i = 0; i < vectors.action_size(); ++i) {
      out << fmt::format("{}\n{}\n\n", vectors.action(i),
                         fmt::join(std::span(vectors.values().data() + i * states, states), " "));
    }
    return absl::OkStatus();
  };
  report.saved = {static_cast<size_t>(vectors.values_size()),
                  {{"vector", [states](int i) { return std::to_string(i / states); }},
                   {"state", [&, states](int i) { return Label(labels.states(), i % states); }},
                   {"value", [&](int i) { return vectors.values(i); }, "vector_values"}}};
  report.saved_lists = {{"vector_actions", List(vectors.action())},
                        {"vector_stages", List(vectors.stage())}};
}

Report ModelReport(const v1::ReadModelResponse& model, const v1::Model& about) {
  const v1::Outcomes& rows = model.outcomes();
  const v1::Labels& labels = model.labels();
  Table table{static_cast<size_t>(rows.state_size()),
              {{"state", [&](int i) { return Label(labels.states(), rows.state(i)); }},
               {"action", [&](int i) { return Label(labels.actions(), rows.action(i)); }},
               {"next_state", [&](int i) { return Label(labels.states(), rows.next_state(i)); }},
               {about.rates() ? "rate" : "probability", [&](int i) { return rows.probability(i); }},
               {about.rates()   ? "flow"
                : about.costs() ? "cost"
                                : "reward",
                [&](int i) { return rows.reward(i); }},
               {"terminated", [&](int i) { return int64_t{rows.terminated(i)}; }}}};
  if (!rows.low().empty()) {
    table.columns[3] = {"low", [&](int i) { return rows.low(i); }};
    table.columns.insert(table.columns.begin() + 4, {"high", [&](int i) { return rows.high(i); }});
  }
  // This header is all that says that flows are costs.
  if (about.rates() && about.costs())
    table.columns.push_back({"cost", [](int /*row*/) { return 0.0; }});
  return {.tables = {table}, .list = "model", .data = true};
}

Report PropertyReport(const v1::Model& model, const std::vector<std::string>& asked,
                      const std::vector<v1::Summary>& answers, const Arguments& arguments) {
  const bool for_people = !arguments.json && arguments.output.empty();
  const auto shown = [for_people](bool has, double number, int digits) {
    return !has ? Cell() : for_people ? Cell(fmt::format("{:.{}g}", number, digits)) : Cell(number);
  };
  constexpr int kDigits = 7;
  Table table{asked.size(),
              {{"name", [&](size_t i) { return asked[i]; }},
               {"start_value", [&, shown](size_t i) {
                  return shown(answers[i].has_start_value(), answers[i].start_value(), kDigits);
                }}}};
  if (std::ranges::any_of(answers, &v1::Summary::has_start_range)) {
    table.columns.push_back({"low", [&, shown](size_t i) {
                               return shown(answers[i].has_start_range(),
                                            answers[i].start_range().low(), kDigits);
                             }});
    table.columns.push_back({"high", [&, shown](size_t i) {
                               return shown(answers[i].has_start_range(),
                                            answers[i].start_range().high(), kDigits);
                             }});
  }
  table.columns.push_back({"error_bound", [&, shown, for_people](size_t i) {
                             const v1::Summary& own = answers[i];
                             const double bound =
                                 own.has_start_error_bound() && !own.has_start_range()
                                     ? own.start_error_bound()
                                     : std::max(own.error_bound(), own.start_error_bound());
                             return shown(own.states() > 0, for_people ? 1.05 * bound : bound,
                                          2);  // Never rounded down.
                           }});
  table.columns.push_back({"property", [&](size_t i) {
                             const auto listed = std::ranges::find(model.properties(), asked[i],
                                                                   &v1::Property::name);
                             return listed == model.properties().end() ? asked[i] : listed->text();
                           }});
  return {.tables = {table}, .list = "properties"};
}

Report PolicyReport(const v1::Policy& policy, const v1::ReadPolicyResponse& content) {
  const v1::Labels& labels = content.labels();
  if (policy.vectors() > 0) {
    Report report{.data = true};
    AddVectors(content.vectors(), labels, report);
    return report;
  }
  if (policy.has_box()) {
    const v1::Weights& weights = content.weights();
    const int actions = weights.features() == 0 ? 0 : weights.values_size() / weights.features();
    Table table{
        static_cast<size_t>(weights.values_size()),
        {{"feature", [actions](int i) { return int64_t{i / std::max(actions, 1)}; }},
         {"action",
          [&, actions](int i) { return Label(labels.actions(), actions == 0 ? -1 : i % actions); }},
         {"weight", [&](int i) { return weights.values(i); }}}};
    return {.facts = {{"features", policy.features()}},
            .tables = {std::move(table)},
            .lists = {{"low", List(policy.box().low())}, {"high", List(policy.box().high())}},
            .list = "weights",
            .data = true};
  }
  const v1::PolicyColumns& rows = content.columns();
  Table table{static_cast<size_t>(rows.state_size()),
              {{"state", [&](int i) { return Label(labels.states(), rows.state(i)); }},
               {"action", [&](int i) { return Label(labels.actions(), rows.action(i)); }},
               {"probability", [&](int i) { return rows.probability(i); }}}};
  if (policy.stages() > 0)
    table.columns.insert(table.columns.begin(),
                         {"stage", [&](int i) { return int64_t{rows.stage(i)}; }});
  return {.tables = {table}, .list = "table", .data = true};
}

}  // namespace markval::cli
