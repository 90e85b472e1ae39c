#include "server/core/model/policy.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/base/scramble.h"
#include "server/core/model/look_alikes.h"

namespace markval::inline model {
namespace {

using Entry = Policy::Entry;

void Sort(Array<Entry>& entries) {
  const auto before = [](const Entry& a, const Entry& b) {
    return std::tie(a.state, a.action) < std::tie(b.state, b.action);
  };
  if (!std::is_sorted(entries.begin(), entries.end(), before)) {
    std::sort(entries.begin(), entries.end(), before);
  }
}

// Checks one state's entries and makes them sum to 1.
absl::Status Normalise(std::span<Entry> row, const Spaces& spaces) {
  double total = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    if (i > 0 && row[i].action == row[i - 1].action) {
      return Error(kBadPolicy, "the policy has {} twice", spaces.Name(row[i].state, row[i].action));
    }
    total += row[i].probability;
  }
  if (std::abs(total - 1) > kSumTolerance) {
    return Error(kBadPolicy,
                 "the policy's probabilities in {} sum to {:.10g}; they must sum to 1 "
                 "within {}",
                 spaces.Name(row[0].state), total, kSumTolerance);
  }
  for (Entry& entry : row) entry.probability /= total;
  return absl::OkStatus();
}

// Whether all of a state's actions have the same reward and successors.
bool NothingToChoose(const Model& model, int32_t state) {
  const Dynamics& dynamics = model.dynamics;
  const uint32_t first = dynamics.first_pair[state];
  return std::ranges::all_of(dynamics.pairs(state), [&](uint32_t pair) {
    for (size_t i = 1; i < model.named_rewards.size(); ++i) {
      if (model.Reward(i)[pair] != model.Reward(i)[first]) return false;
    }
    return model.reward[pair] == model.reward[first] &&
           dynamics.shift(pair) == dynamics.shift(first) &&
           std::ranges::equal(dynamics.rows.columns(dynamics.row(pair)),
                              dynamics.rows.columns(dynamics.row(first))) &&
           std::ranges::equal(dynamics.chances(pair), dynamics.chances(first));
  });
}

// A rule on columns, where those and the labels have other places.
struct MovedRule final : Rule {
  struct Axis {
    size_t source;
    std::vector<double> categories;  // The rule's own index of each. Empty for numbers.
  };

  void Act(const States& points, int32_t* chosen) const override {
    std::vector<double> own;
    own.reserve(points.size() * axes.size());
    for (size_t i = 0; i < points.size(); ++i) {
      for (const auto& [source, categories] : axes) {
        const double value = points.point(i)[source];
        const bool known = value >= 0 && value < static_cast<double>(categories.size());
        own.push_back(categories.empty() ? value
                      : known            ? categories[static_cast<size_t>(value)]
                                         : kMissing);
      }
    }
    rule->Act({{}, own, axes.size()}, chosen);
    for (int32_t& action : std::span(chosen, points.size()))
      action = action < 0 ? -1 : actions[action];
  }

  std::shared_ptr<const Rule> rule;
  std::vector<Axis> axes;
  std::vector<int32_t> actions;
};

absl::StatusOr<Policy> MoveRule(const Policy& policy, const Spaces& spaces) {
  const auto moved = std::make_shared<MovedRule>();
  moved->rule = policy.rule;
  for (const StateColumn& own : policy.spaces->columns) {
    const auto found = std::ranges::find(spaces.columns, own.name, &StateColumn::name);
    if (found == spaces.columns.end() || found->nominal() != own.nominal())
      return Error(kBadPolicy, "the policy needs {} as a column of {}", Quote(own.name),
                   own.nominal() ? "categories" : "numbers");
    MovedRule::Axis& axis = moved->axes.emplace_back(found - spaces.columns.begin());
    for (int32_t i = 0; i < found->categories.size(); ++i) {
      const std::optional<int32_t> index = own.categories.Find(found->categories[i]);
      axis.categories.push_back(index ? *index : kMissing);
    }
  }
  for (int32_t a = 0; a < policy.spaces->actions.size(); ++a) {
    const std::string label = policy.spaces->actions[a];
    if (moved->actions.emplace_back(spaces.actions.Find(label).value_or(-1)) < 0)
      return Error(kBadPolicy, "the policy has the action {}, which is unknown", Quote(label));
  }
  return Policy{.spaces = policy.spaces, .rule = moved};
}

// A rule for the same box, or its table on finite states.
absl::StatusOr<Policy> TranslateRule(const Policy& policy, const Spaces& spaces) {
  const Spaces& own = *policy.spaces;
  const size_t dimension = own.box.dimension();
  if (!own.columns.empty() && !spaces.columns.empty()) return MoveRule(policy, spaces);
  if (spaces.box.dimension() > 0) {
    bool same = spaces.box.dimension() == dimension && spaces.actions.size() >= own.actions.size();
    for (int32_t a = 0; same && !own.actions.numbered() && a < own.actions.size(); ++a)
      same = spaces.actions[a] == own.actions[a];
    if (same) return policy;
    return Error(kBadPolicy,
                 "the policy is for points of {} numbers and {} actions, and here there are {} and "
                 "{}, or other labels",
                 dimension, own.actions.size(), spaces.box.dimension(), spaces.actions.size());
  }
  ASSIGN_OR_RETURN(const Array<double> points, PointsOfLabels(spaces.states));
  if (points.empty() || points.size() != dimension * spaces.states.size()) {
    return Error(kBadPolicy,
                 "the policy is for points of {} numbers, and the states' labels are not such",
                 dimension);
  }
  SparseRows chances;
  policy.Chances({{}, points, dimension}, own.actions.size(), chances);
  return Translate(TableOf(chances, std::make_shared<Spaces>(spaces.states, own.actions)), spaces);
}

// For a learned policy whose own choice in a `state` is not allowed: the best action that is or, if
// none of those was tried, any of them.
Choice BestAllowed(const Policy& policy, const States& state, View<bool> allowed,
                   std::mt19937_64& random) {
  if (policy.rule) {
    if (const int32_t best = policy.rule->BestAllowed(state, allowed); best >= 0) return {best, 1};
  } else {
    for (const auto [own, action] :
         std::ranges::equal_range(policy.ranking, state.index[0], {}, &Policy::Pair::state)) {
      if (action < std::ssize(allowed) && allowed[action]) return {action, 1};
    }
  }
  const std::vector<double> flags(allowed.begin(), allowed.end());
  const double count = std::reduce(flags.begin(), flags.end());
  return {static_cast<int32_t>(Draw(flags, count * Fraction(random()))), 1 / count};
}

}  // namespace

absl::Status CheckAllowed(View<bool> allowed, size_t states, size_t actions) {
  if (allowed.empty()) return absl::OkStatus();
  if (allowed.size() != states * actions) {
    return Error(kBadBatch, "allowed has {} entries; {} states of {} actions need {}",
                 allowed.size(), states, actions, states * actions);
  }
  for (size_t i = 0; i < states; ++i) {
    if (std::ranges::count(allowed.subspan(i * actions, actions), true) > 0) continue;
    return AtRow(i, Error(kBadBatch, "no action is allowed"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Choice>> Act(const Policy& policy, const States& states,
                                        const Spaces& spaces, View<bool> allowed,
                                        std::mt19937_64& random) {
  const int32_t actions = spaces.actions.size();
  const size_t run = 1 + 1024 / (actions + 1);
  std::vector<Choice> choices(states.size());
  SparseRows rows;
  for (size_t i = 0, row = run; i < states.size(); ++i, ++row) {
    if (row == run) {
      policy.Chances(states.Part(i, std::min(run, states.size() - i)), actions, rows);
      row = 0;
    }
    const View<double> chances = rows.values(row);
    if (chances.empty()) {
      return AtRow(i,
                   Error(kBadBatch, "the policy has no row for {}", spaces.Name(states.index[i])));
    }
    double total = 1;
    if (!allowed.empty()) {
      for (const uint32_t e : rows.entries(row))
        rows.value[e] *= rows.column[e] < actions && allowed[i * actions + rows.column[e]] ? 1 : 0;
      total = std::reduce(chances.begin(), chances.end());
    }
    if (total == 0) {
      if (!policy.rule && policy.ranking.empty())
        return AtRow(i, Error(kBadBatch, "none of the policy's actions is allowed"));
      choices[i] =
          BestAllowed(policy, states.Part(i, 1), allowed.subspan(i * actions, actions), random);
      continue;
    }
    const size_t k = chances.size() == 1 ? 0 : Draw(chances, total * Fraction(random()));
    choices[i] = {rows.columns(row)[k], chances[k] / total};
  }
  return choices;
}

Policy TableOf(const SparseRows& chances, std::shared_ptr<const Spaces> spaces) {
  Policy policy{.spaces = std::move(spaces)};
  for (int32_t state = 0; state < chances.size(); ++state) {
    for (const uint32_t e : chances.entries(state)) {
      policy.entries.push_back({state, chances.column[e], chances.value[e]});
    }
  }
  return policy;
}

View<Entry> Policy::Row(int32_t state) const {
  // Most tables have one entry for each state.
  const auto has = [&](size_t i) { return i < entries.size() && entries[i].state == state; };
  if (has(state) && !has(state - 1) && !has(size_t{1} + state)) return {&entries[state], 1};
  return std::ranges::equal_range(entries, state, {}, &Entry::state);
}

void Policy::Chances(const States& states, int32_t actions, SparseRows& out) const {
  out.begin.resize(1);
  out.column.clear();
  out.value.clear();
  const auto add = [&](int32_t action, double chance) {
    out.column.push_back(action);
    out.value.push_back(chance);
  };
  std::vector<int32_t> chosen(states.size(), -1);
  if (rule) rule->Act(states, chosen.data());
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i] >= 0) {
      add(chosen[i], 1);
    } else if (uniform || rule) {
      for (int32_t action = 0; action < actions; ++action) add(action, 1.0 / actions);
    } else {
      for (const Entry& entry : Row(states.index[i])) add(entry.action, entry.probability);
    }
    out.begin.push_back(out.column.size());
  }
}

absl::StatusOr<Policy> MakePolicy(Array<Entry> entries, std::shared_ptr<const Spaces> spaces) {
  const Spaces numbered{Labels(kMaxStates), Labels(kMaxActions)};
  const Spaces& names = spaces ? *spaces : numbered;
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto [state, action, probability] = entries[i];
    if (state < 0 || state >= names.states.size() || action < 0 || action >= names.actions.size()) {
      return AtRow(i, Error(kBadPolicy,
                            "the policy has state {} and action {}; they must be from "
                            "0 to {} and 0 to {}",
                            state, action, names.states.size() - 1, names.actions.size() - 1));
    }
    if (!(probability >= -kNegativeTolerance && probability <= 1 + kSumTolerance)) {
      return AtRow(i, Error(kBadPolicy, "probability is {} for {}; it must be from 0 to 1",
                            probability, names.Name(state, action)));
    }
  }
  std::erase_if(entries, [](const Entry& entry) { return entry.probability <= 0; });
  Sort(entries);
  for (auto row = entries.begin(); row != entries.end();) {
    const auto end = std::find_if(row, entries.end(),
                                  [&](const Entry& entry) { return entry.state != row->state; });
    RETURN_IF_ERROR(Normalise({row, end}, names));
    row = end;
  }
  return Policy{.entries = std::move(entries), .spaces = std::move(spaces)};
}

absl::StatusOr<Policy> MakePolicy(Array<Entry> entries, View<int32_t> stage,
                                  std::shared_ptr<const Spaces> spaces) {
  if (stage.empty()) return MakePolicy(std::move(entries), std::move(spaces));
  Policy policy{.spaces = std::move(spaces)};
  for (size_t i = 0; i < entries.size(); ++i) {
    if (stage[i] < 0 || std::cmp_greater_equal(stage[i], entries.size()))
      return AtRow(i, Error(kBadPolicy, "stage is {}; the stages must be 0, 1, 2, ...", stage[i]));
    policy.stages.resize(std::max<size_t>(policy.stages.size(), stage[i] + 1));
    policy.stages[stage[i]].push_back(entries[i]);
  }
  for (size_t at = 0; at < policy.stages.size(); ++at) {
    if (policy.stages[at].empty())
      return Error(kBadPolicy, "the policy has no row for stage {}", at);
    absl::StatusOr<Policy> one = MakePolicy(std::move(policy.stages[at]), policy.spaces);
    if (!one.ok())
      return Error(kBadPolicy, "stage {}: {}", at, std::string(one.status().message()));
    policy.stages[at] = std::move(one->entries);
  }
  return policy;
}

absl::StatusOr<Policy> Translate(const Policy& policy, const Spaces& spaces) {
  if (!policy.stages.empty()) {
    return Error(kBadPolicy,
                 "the policy has {} stages, so it is only for a horizon of that many steps",
                 policy.stages.size());
  }
  if (policy.rule) return TranslateRule(policy, spaces);
  if (spaces.box.dimension() > 0 && !policy.uniform) {
    return Error(
        kBadPolicy,
        "a table does not fit a box of states; give uniform, or a policy saved from a session");
  }
  const Spaces numbered{Labels(kMaxStates), Labels(kMaxActions)};
  const Spaces& own = policy.spaces ? *policy.spaces : numbered;
  const auto find = [&](const Labels& from, const Labels& to, int32_t index) {
    if (policy.spaces && &from != &to && !(from.numbered() && to.numbered())) {
      return to.Find(from[index]);
    }
    return index < to.size() ? std::optional(index) : std::nullopt;
  };
  const auto hint = [&](const std::string& label, const Labels& known) {
    return policy.spaces ? LookAlikeHint(known, label) : "";
  };
  Policy result{.entries = policy.entries, .uniform = policy.uniform};
  for (Entry& entry : result.entries) {
    const auto state = find(own.states, spaces.states, entry.state);
    const auto action = find(own.actions, spaces.actions, entry.action);
    if (!state) {
      return Error(kBadPolicy, "the policy has {}, which is unknown{}", own.Name(entry.state),
                   hint(own.states[entry.state], spaces.states));
    }
    if (!action) {
      return Error(kBadPolicy, "the policy has {}, but that action is unknown{}",
                   own.Name(entry.state, entry.action),
                   hint(own.actions[entry.action], spaces.actions));
    }
    entry = {*state, *action, entry.probability};
  }
  Sort(result.entries);
  for (const Policy::Pair& pair : policy.ranking) {
    const auto state = find(own.states, spaces.states, pair.state);
    const auto action = find(own.actions, spaces.actions, pair.action);
    if (state && action) result.ranking.push_back({*state, *action});
  }
  std::ranges::stable_sort(result.ranking, {}, &Policy::Pair::state);
  return result;
}

absl::StatusOr<Array<double>> PairWeights(const Policy& policy, const Model& model) {
  const Dynamics& dynamics = model.dynamics;
  ASSIGN_OR_RETURN(const Policy matched, Translate(policy, *model.spaces));
  Array<double> weights(dynamics.pair_count());
  auto entry = matched.entries.begin();
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    const uint32_t first = dynamics.first_pair[state];
    const uint32_t last = dynamics.first_pair[state + 1];
    std::fill(weights.begin() + first, weights.begin() + last,
              policy.uniform && first < last ? 1.0 / (last - first) : 0.0);
    if (policy.uniform) continue;
    const auto row = entry;
    for (uint32_t pair = first; entry != matched.entries.end() && entry->state == state; ++entry) {
      while (pair < last && model.action[pair] < entry->action) ++pair;
      if (pair < last && model.action[pair] == entry->action) {
        weights[pair] = entry->probability;
      } else if (first < last) {  // What a table says of a terminal state does not matter.
        return Error(kBadPolicy, "the policy has {}, but that action is not available there",
                     model.spaces->Name(state, entry->action));
      }
    }
    if (entry != row || first == last) continue;
    if (!NothingToChoose(model, state)) {
      return Error(kBadPolicy, "the policy has no row for {}", model.spaces->Name(state));
    }
    weights[first] = 1;
  }
  return weights;
}

}  // namespace markval::inline model
