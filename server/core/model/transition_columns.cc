#include "server/core/model/transition_columns.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "server/core/base/limits.h"
#include "server/core/numeric/rounding.h"

namespace markval::inline model {
namespace {

absl::Status CheckColumns(const TransitionColumns& columns, size_t size) {
  if (columns.names.size() > kMaxRewards)
    return Error(kOverLimit, "there are more than {} rewards", kMaxRewards);
  std::set<std::string> seen;
  for (size_t i = 0; i < columns.names.size(); ++i) {
    const std::string& name = columns.names[i];
    if (name.size() > kMaxLabelBytes || !seen.insert(name).second)
      return Error(kBadModel, "the reward {} has too long a name, or is given twice", Quote(name));
    if (i > 0 && columns.rewards[i].size() != size)
      return Error(kBadModel, "the reward {} has {} entries; it needs {}", Quote(name),
                   columns.rewards[i].size(), size);
    for (const double reward : columns.rewards[i]) {
      if (std::abs(reward) <= kMaxReward) continue;
      return Error(kBadModel, "the reward {} has {}; it must be finite and within 1e100 of zero",
                   Quote(name), reward);
    }
  }
  if (columns.low.size() != columns.high.size() ||
      (columns.low.size() != size && !columns.low.empty()))
    return Error(kBadModel, "low and high need an entry for each transition");
  return absl::OkStatus();
}

void Sort(Array<Transition>& transitions, TransitionColumns& columns) {
  std::vector<uint32_t> order(transitions.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](uint32_t i) {
    return std::tie(transitions[i].state, transitions[i].action, transitions[i].row);
  };
  if (std::ranges::is_sorted(order, {}, key)) return;
  std::ranges::stable_sort(order, {}, key);
  const auto arrange = [&](auto& column) {
    const auto given = column;
    for (size_t i = 0; i < column.size(); ++i) column[i] = given[order[i]];
  };
  std::ranges::for_each(columns.rewards, arrange);
  arrange(columns.low);
  arrange(columns.high);
  arrange(transitions);
}

// Where each pair's transitions begin, and where the last end.
std::vector<size_t> PairBounds(View<Transition> sorted) {
  std::vector<size_t> bounds;
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i == 0 || sorted[i].state != sorted[i - 1].state ||
        sorted[i].action != sorted[i - 1].action)
      bounds.push_back(i);
  }
  bounds.push_back(sorted.size());
  return bounds;
}

// Gives one pair the probabilities that are equally far along each interval.
absl::Status FitIntervals(std::span<Transition> rows, std::span<double> low,
                          std::span<double> high) {
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!(low[i] >= 0 && low[i] <= high[i] && low[i] <= 1)) {
      return AtRow(
          rows[i].row,
          Error(kBadModel, "low is {} and high is {}; they must be from 0 to 1, in that order",
                low[i], high[i]));
    }
    high[i] = std::min(high[i], 1.0);
  }
  const double least = std::reduce(low.begin(), low.end());
  const double most = std::reduce(high.begin(), high.end());
  if (least > 1 + kSumTolerance || most < 1 - kSumTolerance) {
    return AtRow(
        rows[0].row,
        Error(kBadModel, "the lows sum to {:.10g} and the highs to {:.10g}; 1 must lie between",
              least, most));
  }
  const double rounding = numeric::RelativeRounding(static_cast<double>(rows.size()));
  for (size_t i = 0; i < rows.size(); ++i) {
    if (least >= 1 - rounding || most <= 1 + rounding) {
      rows[i].probability = low[i] = high[i] =
          least >= 1 - rounding ? low[i] / least : high[i] / most;
    } else {
      rows[i].probability = std::lerp(low[i], high[i], (1 - least) / (most - least));
    }
  }
  return absl::OkStatus();
}

// The mean over one pair's transitions or, with rates, the sum. `varies` is set if they differ.
double Mean(View<Transition> rows, View<double> rewards, bool rates, bool& varies) {
  double total = 0;
  double sum = 0;
  double size = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const double weight = std::max(rows[i].probability, 0.0);
    total += weight;
    sum += weight * rewards[i];
    size += weight * std::abs(rewards[i]);
  }
  if (!rates && std::ranges::count(rewards, rewards[0]) == std::ssize(rewards)) return rewards[0];
  varies = true;
  if (std::abs(sum) <= 4 * numeric::kUnitRoundoff * static_cast<double>(rows.size()) * size)
    return 0;
  return rates ? sum : sum / total;
}

}  // namespace

absl::StatusOr<Model> BuildWithColumns(Array<Transition>& transitions, TransitionColumns columns,
                                       ModelBuilder builder) {
  if (columns.names.empty() && columns.low.empty() && columns.high.empty())
    return BuildFromTransitions(transitions, std::move(builder));
  RETURN_IF_ERROR(CheckColumns(columns, transitions.size()));
  const bool rates = builder.rates();
  const bool intervals = !columns.low.empty();
  if (rates && intervals) return Error(kBadModel, "intervals do not go with rates");
  Sort(transitions, columns);
  const std::vector<size_t> bounds = PairBounds(transitions);
  std::vector<NamedReward> named;
  for (std::string& name : columns.names) named.emplace_back().name = std::move(name);
  bool varies = false;
  for (size_t pair = 0; pair + 1 < bounds.size(); ++pair) {
    const auto own = [&](auto& column) {
      return std::span(column).subspan(bounds[pair], bounds[pair + 1] - bounds[pair]);
    };
    if (intervals)
      RETURN_IF_ERROR(FitIntervals(own(transitions), own(columns.low), own(columns.high)));
    for (size_t i = 1; i < named.size(); ++i)
      named[i].of_pair.push_back(Mean(own(transitions), own(columns.rewards[i]), rates, varies));
  }
  const bool keep_all = !rates && (varies || intervals);
  ASSIGN_OR_RETURN(Model model, BuildFromTransitions(transitions, std::move(builder), keep_all));
  const auto kept = [&](const Array<double>& column) {
    Array<double> entries;
    for (size_t i = 0; keep_all && i < column.size(); ++i) {
      if (transitions[i].probability > 0) entries.push_back(column[i]);
    }
    return entries;
  };
  for (size_t i = 1; i < named.size(); ++i) named[i].of_outcome = kept(columns.rewards[i]);
  model.named_rewards = std::move(named);
  model.low = kept(columns.low);
  model.high = kept(columns.high);
  if (intervals) model.counts.clear();
  return model;
}

absl::Status AddPairRewards(View<std::pair<int32_t, int32_t>> pairs, TransitionColumns columns,
                            Model& model) {
  RETURN_IF_ERROR(CheckColumns(columns, pairs.size()));
  for (size_t i = 0; i < columns.names.size(); ++i) {
    Array<double>& of_pair = model.named_rewards.emplace_back(std::move(columns.names[i])).of_pair;
    of_pair.resize(i == 0 ? 0 : pairs.size());
    for (size_t k = 0; k < of_pair.size(); ++k)
      of_pair[FindPair(model, pairs[k].first, pairs[k].second)] = columns.rewards[i][k];
  }
  return absl::OkStatus();
}

absl::StatusOr<Model> WithTransitions(const Model& model, Array<Transition>& transitions,
                                      const TransitionColumns& columns) {
  ModelBuilder builder(model.dynamics.states(), std::ssize(model.action), std::ssize(transitions));
  absl::StatusOr<Model> made = BuildWithColumns(transitions, columns, std::move(builder));
  if (const auto row = RowOf(made.status())) {
    const Transition& first = *std::ranges::find(transitions, *row, &Transition::row);
    // The builder knew only the indices.
    const std::string fault(made.status().message());
    return Error(kBadModel, "{}: {}", model.spaces->Name(first.state, first.action),
                 fault.starts_with("state ") ? fault.substr(fault.find(": ") + 2) : fault);
  }
  RETURN_IF_ERROR(made.status());
  made->spaces = model.spaces;
  made->start = model.start;
  made->definition = model.definition;
  made->set_names = model.set_names;
  made->sets = model.sets;
  made->gamma = model.gamma;
  made->costs = model.costs;
  made->one_cost = model.one_cost;
  made->overruns = model.overruns;
  made->no_rewards = model.no_rewards;
  made->several_rewards = model.several_rewards;
  made->notes = model.notes;
  return made;
}

int64_t FindPair(const Model& model, int32_t state, int32_t action) {
  const auto first = model.action.begin() + model.dynamics.first_pair[state];
  const auto last = model.action.begin() + model.dynamics.first_pair[state + 1];
  const auto found = std::lower_bound(first, last, action);
  return found != last && *found == action ? found - model.action.begin() : -1;
}

}  // namespace markval::inline model
