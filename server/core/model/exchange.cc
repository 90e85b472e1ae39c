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
  return d.leaks >= leaks && d.terms <= 1 << 30 && d.transitions <= kMaxEntries &&
         std::ranges::count(d.rows.value, 0) == 0;
}

bool ValidPairs(const Model& model) {
  const Dynamics& d = model.dynamics;
  const SparseRows& outcomes = model.outcomes;
  if (model.action.size() != d.pair_count() || model.reward.size() != d.pair_count() ||
      !AllWithin(model.reward, -2 * kMaxReward, 2 * kMaxReward) ||
      (outcomes.size() != 0 && std::cmp_not_equal(outcomes.size(), d.pair_count())) ||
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

void Exchange(Archive& archive, Labels& labels) {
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

void Exchange(Archive& archive, Spaces& spaces) {
  archive("states", spaces.states);
  archive("actions", spaces.actions);
  archive("box", spaces.box);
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

void Exchange(Archive& archive, Model& model) {
  Dynamics& dynamics = model.dynamics;
  archive("spaces", model.spaces);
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
  const bool valid =
      archive.loading() && archive.Require(ValidDynamics(dynamics), "rows") &&
      archive.Require(model.spaces && model.spaces->states.size() == dynamics.states() &&
                          model.spaces->box.dimension() == 0,
                      "spaces") &&
      archive.Within(dynamics.rows.column, dynamics.states(), "rows") &&
      archive.Within(dynamics.row_of_pair, dynamics.rows.size(), "row_of_pair") &&
      archive.Within(model.action, model.spaces->actions.size(), "action") &&
      archive.Require(ValidPairs(model), "reward") &&
      archive.Require(CheckShare("gamma", model.gamma.value_or(0)));
  if (valid && model.sensor) archive.Require(CheckedSensor(*model.sensor, model).status());
}

}  // namespace markval::inline model
