#include "server/core/model/sensor.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/base/limits.h"

namespace markval::inline model {
namespace {

absl::Status CheckHidden(const Model& model) {
  const Dynamics& dynamics = model.dynamics;
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    if (std::ssize(dynamics.pairs(state)) == model.spaces->actions.size()) continue;
    return Error(kBadModel, "{} lacks an action; in a POMDP every state has every action",
                 model.spaces->Name(state));
  }
  if (!dynamics.leaks) return absl::OkStatus();
  return Error(kBadModel,
               "a POMDP has no termination; use a state that all actions stay in for no reward");
}

}  // namespace

absl::StatusOr<Sensor> CheckedSensor(Sensor sensor, const Model& model) {
  RETURN_IF_ERROR(CheckHidden(model));
  const Dynamics& dynamics = model.dynamics;
  const int32_t actions = model.spaces->actions.size();
  const SparseRows given = std::exchange(sensor.rows, {});
  if (std::cmp_not_equal(given.size(), dynamics.pair_count())) {
    return Error(kBadModel, "the observations have {} rows; {} states and {} actions need {}",
                 given.size(), dynamics.states(), actions, dynamics.pair_count());
  }
  std::vector<bool> entered(given.size());
  for (size_t pair = 0; pair < dynamics.pair_count(); ++pair) {
    for (const int32_t next : dynamics.successors(pair))
      entered[next * actions + pair % actions] = true;
  }
  std::vector<std::pair<int32_t, double>> entries;
  for (int32_t row = 0; row < given.size(); ++row) {
    const auto bad = [&](const std::string& text) {
      return AtRow(row, Error(kBadModel, "on reaching {}: {}",
                              model.spaces->Name(row / actions, row % actions), text));
    };
    double total = 0;
    entries.clear();
    for (const uint32_t e : given.entries(row)) {
      if (given.column[e] < 0 || given.column[e] >= sensor.observations.size()) {
        return bad(fmt::format("observation is {}; it must be from 0 to {}", given.column[e],
                               sensor.observations.size() - 1));
      }
      if (!(given.value[e] >= 0))
        return bad(fmt::format("an observation's probability is {}; it must be from 0 to 1",
                               given.value[e]));
      total += given.value[e];
      if (given.value[e] > 0) entries.emplace_back(given.column[e], given.value[e]);
    }
    if (std::abs(total - 1) > kSumTolerance && (total > 0 || entered[row])) {
      return bad(fmt::format(
          "the observations' probabilities sum to {:.10g}; they must sum to 1 within {}", total,
          kSumTolerance));
    }
    std::ranges::sort(entries);
    for (size_t i = 0; i < entries.size(); ++i) {
      if (i == 0 || entries[i].first != entries[i - 1].first) {
        sensor.rows.column.push_back(entries[i].first);
        sensor.rows.value.push_back(0);
      }
      sensor.rows.value.back() += entries[i].second / total;
    }
    sensor.rows.begin.push_back(sensor.rows.column.size());
  }
  return sensor;
}

absl::Status AddSensor(Sensor sensor, Model& model) {
  ASSIGN_OR_RETURN(model.sensor, CheckedSensor(std::move(sensor), model));
  const int32_t states = model.dynamics.states();
  if (model.start.empty()) model.start.assign(states, 1.0 / states);
  return absl::OkStatus();
}

}  // namespace markval::inline model
