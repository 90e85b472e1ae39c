#include "server/core/question/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "server/core/base/memory.h"

namespace markval::question {
namespace {

using criteria::Solution;

constexpr int32_t kMostDraws = 10'000'000;
constexpr size_t kBetweenReports = 256;  // Draws.

// A column names a parameter or, failing that, a reward.
absl::Status TakeTable(const Model& model, Options& options, Draws& draws, Array<double>& storage) {
  if (draws.count != 0) return Error(kBadOption, "give draws or a table of them, and not both");
  ASSIGN_OR_RETURN(const std::vector<Numbers> columns, ColumnsOf(*draws.table, storage));
  draws.count = draws.table->rows.size();
  for (const Numbers& column : columns) {
    const bool parameter =
        std::ranges::count(model.definition.parameters, column.name, &Parameter::name) > 0;
    (!parameter && FindReward(model, column.name).ok() ? draws.mixture : options.changes.varied)
        .push_back(column);
  }
  return absl::OkStatus();
}

absl::Status Check(const Model& model, const Options& o, const Draws& draws) {
  if (draws.count < 1 || draws.count > kMostDraws)
    return Error(kBadOption, "there are {} draws; there must be from 1 to {}", draws.count,
                 kMostDraws);
  if (model.sensor || !o.features.empty())
    return Error(kBadOption, "a sweep does not go with a POMDP, or with features");
  for (const auto& [name, given] : {std::pair("q", o.q),
                                    {"occupancy", o.occupancy},
                                    {"stages", o.stages},
                                    {"gradient", o.gradient},
                                    {"spread", o.spread || !o.quantiles.empty()},
                                    {"rules", o.rules},
                                    {"adversary", o.uncertainty.adversary}}) {
    if (given)
      return Error(kBadOption, "{} does not go with a sweep, which gives one row for each draw",
                   name);
  }
  if (o.changes.empty() && draws.mixture.empty())
    return Error(kBadOption, "a sweep needs something to vary");
  std::vector<Numbers> all = draws.mixture;
  for (const Numbers& weights : all) {
    if (weights.shape.size() > 1)
      return Error(kBadOption, "the weight of {} must be one number for each draw",
                   Quote(weights.name));
  }
  for (const Numbers& one : o.changes.rewards)
    all.push_back({one.name.empty() ? "rewards" : one.name, one.shape});
  all.insert(all.end(), o.changes.varied.begin(), o.changes.varied.end());
  if (o.changes.probabilities) all.push_back({"probabilities", o.changes.probabilities->shape});
  for (const Numbers& one : all) {
    if (one.shape.empty() || one.shape[0] != draws.count)
      return Error(kBadOption,
                   "there are {} draws, and {} has the shape [{}]; it needs a row for each",
                   draws.count, Quote(one.name), fmt::join(one.shape, ", "));
  }
  return ReserveMemory("the draws", 1000.0 * draws.count);
}

Options OfDraw(Options options, const Draws& draws, size_t draw) {
  Changes& changes = options.changes;
  for (Numbers& one : changes.rewards) one = one.At(draw);
  for (Numbers& one : changes.varied) one = one.At(draw);
  if (changes.probabilities) changes.probabilities = changes.probabilities->At(draw);
  for (const Numbers& weights : draws.mixture) {
    std::erase_if(options.mixture,
                  [&](const Parameter& fixed) { return fixed.name == weights.name; });
    options.mixture.push_back({weights.name, weights.values[draw]});
  }
  return options;
}

// What is kept of one draw's answer.
struct Row {
  absl::Status status;
  double value = NAN;
  double error_bound = HUGE_VAL;
  double tolerance = 0;
  engine::StopReason stop_reason = engine::StopReason::kTimeLimit;
  double action = -1;
  std::vector<criteria::Total> totals;
};

// Returns its values, if they could start another draw's solve.
absl::StatusOr<Array<double>> Ask(const std::shared_ptr<const Model>& model, const Options& options,
                                  View<double> start, Row& row, engine::Monitor& monitor) {
  ASSIGN_OR_RETURN(Posed posed, Pose(model, options, monitor.job()));
  const Model& own = *posed.variant.model;
  auto* const query = std::get_if<criteria::Query>(&posed.question);
  if (query != nullptr && query->initial_values.empty() &&
      std::ssize(start) == own.dynamics.states())
    query->initial_values = start;
  ASSIGN_OR_RETURN(Solution found, AnswerExactly(posed, monitor));
  if (!found.headline())
    return Error(kNoAnswer, "a sweep needs one value for each draw; give the model a start");
  row = {{}, *found.headline(),      found.headline_error(), found.tolerance, found.stop_reason,
         -1, std::move(found.totals)};
  const auto first = std::ranges::find(own.start, 1);
  if (first != own.start.end() && !found.policy.empty() && own.spaces->actions.size() > 1 &&
      own.spaces->actions.size() == model->spaces->actions.size())
    row.action = found.policy[first - own.start.begin()];
  const auto finite = [](double value) { return std::isfinite(value); };
  return std::ranges::all_of(found.values, finite) ? std::move(found.values) : Array<double>();
}

Sweep Tabulate(const Options& options, const Draws& draws, const std::vector<Row>& rows) {
  Sweep sweep;
  const auto add = [&](const std::string& name, const auto& entry) {
    Array<double>& column = sweep.columns.emplace_back(name, Array<double>(rows.size())).second;
    for (size_t i = 0; i < rows.size(); ++i) column[i] = entry(i);
  };
  for (const Numbers& one : options.changes.varied) {
    if (one.shape.size() == 1) add(one.name, [&](size_t i) { return one.values[i]; });
  }
  for (const Numbers& one : draws.mixture)
    add("weight." + one.name, [&](size_t i) { return one.values[i]; });
  add(options.average ? "gain" : "start_value", [&](size_t i) { return rows[i].value; });
  add("error_bound", [&](size_t i) { return rows[i].error_bound; });
  add("converged", [&](size_t i) { return rows[i].stop_reason == engine::StopReason::kConverged; });
  if (rows[0].action >= 0) add("action", [&](size_t i) { return rows[i].action; });
  for (size_t r = 0; r < rows[0].totals.size(); ++r) {
    const criteria::Total& first = rows[0].totals[r];
    const auto total = [&](size_t i) {
      return r < rows[i].totals.size() ? rows[i].totals[r] : criteria::Total{"", NAN};
    };
    const bool taken = std::ranges::any_of(
        sweep.columns, [&](const auto& column) { return column.first == first.name; });
    add((taken ? "total." : "") + first.name, [&](size_t i) { return total(i).value; });
    if (first.price)
      add("price." + first.name, [&](size_t i) { return total(i).price.value_or(NAN); });
  }
  for (const Row& row : rows) {
    sweep.summary.error_bound = std::max(sweep.summary.error_bound, row.error_bound);
    sweep.summary.tolerance = std::max(sweep.summary.tolerance, row.tolerance);
    sweep.summary.Inherit({.stop_reason = row.stop_reason});
  }
  return sweep;
}

}  // namespace

// Every later draw starts from the first one's values, so no answer depends on the workers.
absl::StatusOr<Sweep> AnswerDraws(const std::shared_ptr<const Model>& model, Options options,
                                  Draws draws, engine::Effort effort, Job& job) {
  Array<double> storage;
  if (draws.table) RETURN_IF_ERROR(TakeTable(*model, options, draws, storage));
  RETURN_IF_ERROR(Check(*model, options, draws));
  const bool uncertain =
      options.uncertainty.radius || options.uncertainty.confidence || model->has_intervals();
  const bool changes_at_any_moment = model->uniform_rate > 0 && options.horizon &&
                                     options.policy == nullptr && model->dynamics.HasChoices();
  options.totals |= !model->named_rewards.empty() && !options.reach && options.property.empty() &&
                    !uncertain && !changes_at_any_moment;
  engine::Monitor monitor(std::move(effort), job);
  std::vector<Row> rows(draws.count);
  const auto named = [](size_t draw, const absl::Status& status) {
    return Prefixed(fmt::format("draw {}", draw), status);
  };
  const absl::StatusOr<Array<double>> first =
      Ask(model, OfDraw(options, draws, 0), {}, rows[0], monitor);
  if (!first.ok()) return named(0, first.status());
  for (size_t begin = 1; begin < rows.size() && !monitor.OutOfTime(); begin += kBetweenReports) {
    const size_t count = std::min(kBetweenReports, rows.size() - begin);
    monitor.Branch(count, [&](size_t i, engine::Monitor& own) {
      Row& row = rows[begin + i];
      if (!own.OutOfTime())
        row.status = Ask(model, OfDraw(options, draws, begin + i), *first, row, own).status();
    });
    for (size_t i = begin; i < begin + count; ++i) {
      if (!rows[i].status.ok()) return named(i, rows[i].status);
    }
  }
  Sweep sweep = Tabulate(options, draws, rows);
  sweep.summary.TakeCounts(monitor);
  return sweep;
}

}  // namespace markval::question
