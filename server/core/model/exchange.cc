#include "server/core/model/exchange.h"

#include <cmath>
#include <numeric>

#include "server/core/base/limits.h"
#include "server/core/model/sensor.h"

namespace markval::inline model {
namespace {

bool Increasing(View<int32_t> indices) {
  return std::ranges::adjacent_find(indices, std::greater_equal()) == indices.end();
}

bool AllWithin(View<double> numbers, double low, double high) {
  return std::ranges::all_of(numbers, [=](double x) { return x >= low && x <= high; });
}

bool SumsToOne(View<double> chances, double rest = 0) {
  return AllWithin(chances, 0, 2) && rest >= 0 &&
         std::abs(std::reduce(chances.begin(), chances.end(), rest) - 1) <= kSumTolerance;
}

bool ValidDynamics(const Dynamics& d) {
  if (d.first_pair.size() < 2 || d.first_pair[0] != 0 || !std::ranges::is_sorted(d.first_pair) ||
      d.pair_count() == 0 ||
      d.pair_count() != (d.row_of_pair.empty() ? d.rows.size() : d.row_of_pair.size()) ||
      (!d.termination.empty() && std::ssize(d.termination) != d.rows.size())) {
    return false;
  }
  bool leaks = std::ranges::adjacent_find(d.first_pair) != d.first_pair.end();
  for (int32_t row = 0; row < d.rows.size(); ++row) {
    const double ending = d.termination.empty() ? 0 : d.termination[row];
    leaks |= ending > 0;
    if (!Increasing(d.rows.columns(row)) || !SumsToOne(d.rows.values(row), ending) ||
        std::ssize(d.rows.columns(row)) > d.terms)
      return false;
  }
  return d.leaks >= leaks && d.terms <= 1 << 30 &&
         d.transitions <= (d.row_of_pair.empty() ? kMaxEntries : kMaxEntries * kMaxStates) &&
         std::ranges::count(d.rows.value, 0) == 0;
}

bool ValidShifts(const Dynamics& d) {
  if (d.shifted() && (d.shifts.size() != d.pair_count() || d.row_of_pair.empty())) return false;
  for (size_t pair = 0; pair < d.shifts.size(); ++pair) {
    const View<int32_t> columns = d.rows.columns(d.row(pair));
    if (d.shifts[pair] < 0 || d.shifts[pair] >= d.states() - (columns.empty() ? 0 : columns.back()))
      return false;
  }
  return true;
}

bool ValidRewards(const Model& model) {
  const auto fits = [](View<double> rewards, size_t size) {
    return rewards.size() == size && AllWithin(rewards, -2 * kMaxReward, 2 * kMaxReward);
  };
  for (size_t i = 0; i < model.named_rewards.size(); ++i) {
    const View<double> of_state = model.named_rewards[i].of_state;
    const View<double> of_outcome = model.named_rewards[i].of_outcome;
    if (!fits(model.Reward(i), model.dynamics.pair_count()) ||
        !(of_outcome.empty() || fits(of_outcome, model.outcomes.column.size())) ||
        !(of_state.empty() || fits(of_state, model.dynamics.states())))
      return false;
  }
  return fits(model.reward, model.dynamics.pair_count());
}

bool ValidSets(const Model& model) {
  const SparseRows& outcomes = model.outcomes;
  if (!(model.counts.empty() || model.counts.size() == model.dynamics.pair_count()) ||
      !AllWithin(model.counts, 1, kMaxReward) || model.low.size() != model.high.size())
    return false;
  return !model.has_intervals() ||
         (model.low.size() == outcomes.column.size() && AllWithin(model.low, 0, 1) &&
          AllWithin(model.high, 0, 1) &&
          std::ranges::adjacent_find(outcomes.begin) == outcomes.begin.end());
}

bool ValidPairs(const Model& model) {
  const Dynamics& d = model.dynamics;
  const SparseRows& outcomes = model.outcomes;
  const auto fits = [&](const SparseRows& rows) {
    return rows.size() == 0 || std::cmp_equal(rows.size(), d.pair_count());
  };
  const bool plain = !d.shifted() && model.uniform_rate == 0 && model.endings.size() == 0;
  if (model.action.size() != d.pair_count() || !ValidRewards(model) || !fits(outcomes) ||
      !fits(model.endings) || (!plain && (outcomes.size() != 0 || model.sensor)) ||
      !(model.uniform_rate >= 0 && model.uniform_rate <= kMaxReward) ||
      model.outcome_reward.size() != outcomes.column.size()) {
    return false;
  }
  for (int32_t state = 0; state < d.states(); ++state) {
    if (!Increasing(
            View<int32_t>(model.action).subspan(d.first_pair[state], d.pairs(state).size())))
      return false;
  }
  for (int32_t pair = 0; pair < outcomes.size(); ++pair) {
    for (const int32_t next : outcomes.columns(pair)) {
      if (next < 0 ? ~next >= d.states() || model.sensor
                   : !std::ranges::binary_search(d.successors(pair), next))
        return false;
    }
  }
  return model.start.empty() ? !model.sensor
                             : std::ssize(model.start) == d.states() && SumsToOne(model.start);
}

// There may be more states than stored labels can have, so those that follow from the rest are left
// out.
void ExchangeClusterSpaces(Archive& archive, Model& model) {
  const OnCluster& cluster = *model.cluster;
  const bool combined = cluster.variables.size() > 0;
  Spaces spaces;
  if (model.spaces) spaces.actions = model.spaces->actions;
  if (model.spaces && !combined && !model.spaces->states.numbered())
    spaces.states = model.spaces->states;
  archive("spaces", spaces);
  if (!archive.loading() ||
      !archive.Require(cluster.states > 0 && cluster.states <= kMaxClusterStates &&
                           cluster.start < cluster.states &&
                           (!combined || cluster.variables.combinations() == cluster.states),
                       "cluster"))
    return;
  if (spaces.states.size() == 0) {
    spaces.states = combined ? Labels(std::make_shared<const Valuations>(cluster.variables))
                             : Labels(cluster.states);
  }
  archive.Require(spaces.states.size() == cluster.states, "spaces");
  model.spaces = std::make_shared<const Spaces>(std::move(spaces));
}

}  // namespace

void Exchange(Archive& archive, SparseRows& rows) {
  archive("begin", rows.begin);
  archive("column", rows.column);
  archive("value", rows.value);
  if (!archive.loading()) return;
  archive.Require(!rows.begin.empty() && rows.begin[0] == 0 && std::ranges::is_sorted(rows.begin) &&
                      rows.begin.back() == rows.column.size() &&
                      rows.column.size() == rows.value.size(),
                  "begin");
}

void Exchange(Archive& archive, StateList& states) {
  archive("index", states.index);
  archive("numbers", states.numbers);
  if (!archive.loading()) return;
  const Box& box = archive.spaces->box;
  const size_t axes = states.dimension = box.dimension();
  archive.Within(states.index, archive.spaces->states.size(), "index");
  archive.Require((axes == 0 ? states.numbers.size() : states.numbers.size() % axes) == 0 &&
                      AllWithin(states.numbers, -kMaxFactor, kMaxFactor),
                  "numbers");
}

void Exchange(Archive& archive, Variable& variable) {
  archive("name", variable.name);
  archive("low", variable.low);
  archive("size", variable.size);
  archive("values", variable.values);
  archive("labels", variable.labels);
}

void Exchange(Archive& archive, Variables& variables) {
  std::vector<Variable> list = variables.list();
  archive("list", list);
  if (!archive.loading()) return;
  auto made = Variables::Create(std::move(list));
  if (archive.Require(made.status())) variables = *std::move(made);
}

void Exchange(Archive& archive, Valuations& valuations) {
  archive("variables", valuations.variables);
  archive("keys", valuations.keys);
  if (archive.loading()) archive.Require(valuations.Index(), "keys");
}

void Exchange(Archive& archive, Labels& labels) {
  std::shared_ptr<const Valuations> valuations = labels.valuations();
  if (valuations || archive.loading()) archive.Added("valuations", valuations);
  if (valuations) {
    if (archive.loading()) labels = Labels(std::move(valuations));
    return;
  }
  int32_t numbered = labels.numbered() ? labels.size() : 0;
  std::string text;
  std::vector<uint32_t> sizes;
  for (int32_t i = numbered; i < labels.size(); ++i) {
    text += labels[i];
    sizes.push_back(labels[i].size());
  }
  archive("numbered", numbered);
  archive("text", text);
  archive("sizes", sizes);
  if (!archive.loading() ||
      !archive.Require(numbered >= 0 && numbered <= kMaxStates &&
                           std::reduce(sizes.begin(), sizes.end(), size_t{0}) == text.size(),
                       "sizes"))
    return;
  labels = Labels(numbered);
  for (size_t at = 0; const uint32_t size : sizes)
    archive.Require(labels.Append(text.substr(std::exchange(at, at + size), size), kDamaged));
}

void Exchange(Archive& archive, Box& box) {
  archive("low", box.low);
  archive("high", box.high);
}

void Exchange(Archive& archive, StateColumn& column) {
  archive("name", column.name);
  archive("categories", column.categories);
  archive("has_numbers", column.has_numbers);
  archive("has_gaps", column.has_gaps);
  archive("of_policy", column.of_policy);
  archive.Require(column.categories.size() <= kMaxCategories, "categories");
}

void Exchange(Archive& archive, Spaces& spaces) {
  archive("states", spaces.states);
  archive("actions", spaces.actions);
  archive("box", spaces.box);
  if (archive.loading() || !spaces.columns.empty()) archive.Added("columns", spaces.columns);
  archive.Require(spaces.columns.empty() || spaces.columns.size() == spaces.box.dimension(),
                  "columns");
  archive.Require(
      spaces.actions.size() <= kMaxActions && spaces.box.low.size() == spaces.box.high.size(),
      "actions");
}

void Exchange(Archive& archive, Sensor& sensor) {
  archive("observations", sensor.observations);
  archive("rows", sensor.rows);
  archive.Require(sensor.observations.size() <= kMaxActions &&
                      (!archive.loading() || std::ranges::count(sensor.rows.value, 0) == 0),
                  "rows");
  for (int32_t row = 0; archive.loading() && row < sensor.rows.size(); ++row)
    archive.Require(Increasing(sensor.rows.columns(row)), "rows");
}

void Exchange(Archive& archive, NamedReward& reward) {
  archive("name", reward.name);
  archive("of_pair", reward.of_pair);
  archive("of_state", reward.of_state);
  archive.Added("of_outcome", reward.of_outcome);
}

void Exchange(Archive& archive, Parameter& parameter) {
  archive("name", parameter.name);
  archive("value", parameter.value);
}

// Whoever reads these checks them.
void Exchange(Archive& archive, Definition& definition) {
  archive("rules", definition.rules);
  archive("program", definition.program);
  archive("properties", definition.properties);
  archive("start", definition.start);
  archive("parameters", definition.parameters);
}

void Exchange(Archive& archive, OnCluster& cluster) {
  archive("states", cluster.states);
  archive("variables", cluster.variables);
  archive("pairs", cluster.pairs);
  archive("transitions", cluster.transitions);
  archive("stored_rows", cluster.stored_rows);
  archive("has_start", cluster.has_start);
  archive("start", cluster.start);
  archive("upload", cluster.upload);
  archive("normalize", cluster.normalize);
}

void Exchange(Archive& archive, Model& model) {
  Dynamics& dynamics = model.dynamics;
  if (model.cluster || archive.loading()) archive.Added("cluster", model.cluster);
  model.cluster ? ExchangeClusterSpaces(archive, model) : archive("spaces", model.spaces);
  archive("first_pair", dynamics.first_pair);
  archive("rows", dynamics.rows);
  archive("row_of_pair", dynamics.row_of_pair);
  archive("termination", dynamics.termination);
  archive("transitions", dynamics.transitions);
  archive("terms", dynamics.terms);
  archive("leaks", dynamics.leaks);
  archive("action", model.action);
  archive("reward", model.reward);
  archive("start", model.start);
  archive("outcomes", model.outcomes);
  archive("outcome_reward", model.outcome_reward);
  archive("sensor", model.sensor);
  archive("set_names", model.set_names);
  archive("sets", model.sets);
  archive.Require(model.sets.size() == model.set_names.size(), "sets");
  for (const std::vector<int32_t>& set : model.sets) archive.Within(set, dynamics.states(), "sets");
  archive("gamma", model.gamma);
  archive("costs", model.costs);
  archive.Added("no_rewards", model.no_rewards);
  archive.Added("several_rewards", model.several_rewards);
  archive("terminal_states", model.terminal_states);
  archive("notes", model.notes);
  archive.Added("shifts", dynamics.shifts);
  archive.Added("endings", model.endings);
  archive.Added("named_rewards", model.named_rewards);
  archive.Added("low", model.low);
  archive.Added("high", model.high);
  archive.Added("counts", model.counts);
  archive.Added("overruns", model.overruns);
  archive.Added("one_cost", model.one_cost);
  archive.Added("uniform_rate", model.uniform_rate);
  archive.Added("definition", model.definition);
  if (dynamics.states() == 0 || model.cluster) {
    archive.Require(model.spaces &&
                        (model.spaces->box.dimension() == 0) == model.cluster.has_value() &&
                        !model.sensor && !model.built(),
                    "rows");
    return;
  }
  const bool valid =
      archive.loading() && archive.Require(ValidDynamics(dynamics), "rows") &&
      archive.Require(model.spaces && model.spaces->states.size() == dynamics.states() &&
                          model.spaces->box.dimension() == 0,
                      "spaces") &&
      archive.Within(dynamics.rows.column, dynamics.states(), "rows") &&
      archive.Within(dynamics.row_of_pair, dynamics.rows.size(), "row_of_pair") &&
      archive.Require(ValidShifts(dynamics), "shifts") &&
      archive.Within(model.endings.column, dynamics.states(), "endings") &&
      archive.Within(model.action, model.spaces->actions.size(), "action") &&
      archive.Require(ValidPairs(model), "reward") && archive.Require(ValidSets(model), "low") &&
      archive.Require(CheckShare("gamma", model.gamma.value_or(0)));
  if (valid && archive.loading()) {  // Memory is reserved by this count.
    dynamics.transitions = 0;
    for (size_t pair = 0; pair < dynamics.pair_count(); ++pair)
      dynamics.transitions += dynamics.chances(pair).size();
  }
  if (valid && model.sensor) archive.Require(CheckedSensor(*model.sensor, model).status());
}

}  // namespace markval::inline model
