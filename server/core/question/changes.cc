#include "server/core/question/changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/features/matrix.h"
#include "server/core/model/transition_columns.h"
#include "server/core/rules/outcome_rewards.h"

namespace markval::question {
namespace {

using Shape = std::vector<int32_t>;

// Whether an array has one of some shapes with an axis for the stages in front, or else without.
absl::StatusOr<bool> ByStage(std::string_view what, const Numbers& given,
                             const std::vector<Shape>& shapes, int32_t steps) {
  const Shape& own = given.shape;
  if (std::ranges::count(shapes, own) > 0) return false;
  if (!own.empty() && own[0] == steps && steps > 0 &&
      std::ranges::count(shapes, Shape(own.begin() + 1, own.end())) > 0)
    return true;
  std::vector<std::string> known;
  known.reserve(shapes.size());
  for (const Shape& shape : shapes)
    known.push_back(shape.empty() ? "one number" : fmt::format("[{}]", fmt::join(shape, ", ")));
  return Error(kBadOption, "{} has the shape [{}]; it must be {}, {}", what, fmt::join(own, ", "),
               fmt::join(known, " or "),
               steps > 0 ? fmt::format("or that for each of the {} stages", steps)
                         : "or with a horizon that for each stage");
}

int32_t RowsOf(const Model& model) {
  if (model.outcomes.size() == 0 && model.dynamics.termination.empty())
    return static_cast<int32_t>(std::min<size_t>(model.dynamics.transitions, INT32_MAX));
  int64_t rows = 0;
  ForEachPair(model, model.PayoffOf(0),
              [&](uint32_t /*pair*/, const PairOutcomes& outcomes) { rows += outcomes.size(); });
  return static_cast<int32_t>(std::min<int64_t>(rows, INT32_MAX));
}

// The usual case needs no new model to be built: no transition has a reward of its own, ends the
// episode or becomes impossible, and all sums are 1. Otherwise this returns null.
std::shared_ptr<const Model> WithSameEntries(View<double> chances, const Model& model) {
  const Dynamics& from = model.dynamics;
  if (model.outcomes.size() > 0 || !from.termination.empty()) return nullptr;
  Dynamics to{.first_pair = from.first_pair,
              .transitions = from.transitions,
              .terms = from.terms,
              .leaks = from.leaks};
  SparseRows& rows = to.rows;
  rows.begin.resize(from.pair_count() + 1);
  rows.column.resize(chances.size());
  rows.value.resize(chances.size());
  for (uint32_t pair = 0, at = 0; pair < from.pair_count(); rows.begin[++pair] = at) {
    const View<int32_t> columns = from.rows.columns(from.row(pair));
    const View<double> own = chances.subspan(at, columns.size());
    const double sum = std::accumulate(own.begin(), own.end(), 0.0);
    if (!(std::abs(sum - 1) <= kSumTolerance) || std::ranges::min(own) <= 0) return nullptr;
    for (const int32_t column : columns) {
      rows.column[at] = column + from.shift(pair);
      rows.value[at] = chances[at] / sum;
      ++at;
    }
  }
  const auto made = std::make_shared<Model>(model);
  made->dynamics = std::move(to);
  made->counts.clear();
  return made;
}

absl::Status SetProbabilities(View<double> chances, Variant& variant) {
  const Model& model = *variant.model;
  RETURN_IF_ERROR(CheckExact(model, "probabilities"));
  if (model.uniform_rate > 0)
    return Error(kBadOption,
                 "probabilities do not go with continuous time; give the rules parameters");
  RETURN_IF_ERROR(ReserveMemory("the probabilities", 80.0 * static_cast<double>(chances.size())));
  if (auto same = WithSameEntries(chances, model)) {
    variant.model = std::move(same);
    return absl::OkStatus();
  }
  Array<Transition> transitions;
  transitions.reserve(chances.size());
  ForEachPair(model, variant.PayoffOf(0), [&](uint32_t /*pair*/, const PairOutcomes& outcomes) {
    for (int64_t i = 0; i < outcomes.size(); ++i) {
      Transition& made = transitions.emplace_back(outcomes[i]);
      made.row = transitions.size() - 1;
      made.probability = chances[made.row];
    }
  });
  TransitionColumns columns;
  for (size_t r = 0; r < model.named_rewards.size(); ++r) {
    columns.names.push_back(std::to_string(r));
    Array<double>& column = columns.rewards.emplace_back();
    if (r == 0) continue;
    ForEachPair(model, variant.PayoffOf(r), [&](uint32_t /*pair*/, const PairOutcomes& outcomes) {
      for (int64_t i = 0; i < outcomes.size(); ++i) column.push_back(outcomes[i].reward);
    });
  }
  absl::StatusOr<Model> made = WithTransitions(model, transitions, columns);
  if (!made.ok()) return Prefixed("probabilities", made.status());
  for (size_t r = 0; r < model.named_rewards.size(); ++r)
    made->named_rewards[r].name = model.named_rewards[r].name;
  variant.model = std::make_shared<const Model>(*std::move(made));
  variant.rewards.clear();
  return absl::OkStatus();
}

absl::Status SetOutcomeRewards(Variant& variant, Job& job) {
  const Model& model = *variant.model;
  if (model.definition.rules.empty() || !model.built()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const rules::Rules rules, RulesOf(model.definition, variant.parameters));
  if (!rules::HasRandomRewards(rules)) return absl::OkStatus();
  ASSIGN_OR_RETURN(Model made, rules::WithOutcomeRewards(rules, model, job));
  variant.model = std::make_shared<const Model>(std::move(made));
  variant.rewards.clear();
  return absl::OkStatus();
}

absl::Status SetReward(const Numbers& given, Variant& variant) {
  const Model& model = *variant.model;
  ASSIGN_OR_RETURN(const size_t index, FindReward(model, given.name));
  if (variant.rewards.empty()) {
    RETURN_IF_ERROR(ReserveMemory(
        "the rewards", 8.0 * static_cast<double>(model.action.size() * variant.names().size())));
    variant.rewards = model.named_rewards;
    variant.rewards.resize(variant.names().size());
    if (index > 0) variant.rewards[0].of_pair = model.reward;
    variant.rewards[0].of_outcome = model.outcome_reward;
  }
  NamedReward& own = variant.rewards[index];
  own.of_pair.resize(model.action.size());
  own.of_outcome.clear();
  own.of_state.clear();
  const size_t actions = model.spaces->actions.size();
  const bool by_state = given.shape.size() == 1 && given.shape[0] == model.dynamics.states();
  for (int32_t s = 0; s < model.dynamics.states(); ++s) {
    for (const uint32_t pair : model.dynamics.pairs(s)) {
      own.of_pair[pair] =
          given.values[by_state                  ? s
                       : given.shape.size() == 1 ? pair
                                                 : s * actions + model.action[pair]];
      if (std::abs(own.of_pair[pair]) <= kMaxReward) continue;
      return Error(kBadOption, "rewards has {} for {}; it must be finite and within 1e100 of zero",
                   own.of_pair[pair], model.spaces->Name(s, model.action[pair]));
    }
  }
  return absl::OkStatus();
}

bool SamePairs(const Model& a, const Model& b) {
  const auto keys = [](const Model& model) {
    const auto states = model.spaces->states.valuations();
    return states ? View<double>(states->keys) : View<double>();
  };
  return a.dynamics.first_pair == b.dynamics.first_pair && a.action == b.action &&
         std::ranges::equal(keys(a), keys(b));
}

class Varier {
 public:
  Varier(const Changes& changes, int32_t steps) : changes_(changes), steps_(steps) {}

  bool staged() const { return staged_; }

  // Each kind of change is made again only if it, or one before it, is by stage.
  absl::StatusOr<Variant> At(int32_t stage, const std::shared_ptr<const Model>& model,
                             Parameters parameters, Job& job, const rules::Watcher& watcher) {
    stage_ = stage;
    staged_ = false;
    for (const Numbers& given : changes_.varied) {
      ASSIGN_OR_RETURN(const Numbers own, Now("the parameter " + Quote(given.name), given, {{}}));
      parameters.push_back({given.name, own.values[0]});
    }
    if (stage == 0 || staged_) {
      ASSIGN_OR_RETURN(built_, WithParameters(model, parameters, job, watcher));
      if (changes_.by_event) RETURN_IF_ERROR(SetOutcomeRewards(built_, job));
      if (changes_.probabilities && built_.model->built()) rows_ = RowsOf(*built_.model);
    }
    const std::shared_ptr<const Model> built = built_.model;
    if (changes_.probabilities) {
      ASSIGN_OR_RETURN(const Numbers own, Now("probabilities", *changes_.probabilities, {{rows_}}));
      if (stage == 0 || staged_) RETURN_IF_ERROR(SetProbabilities(own.values, moved_ = built_));
    }
    Variant& latest = changes_.probabilities ? moved_ : built_;
    Variant variant = stage + 1 < steps_ ? Variant(latest) : std::move(latest);
    const int32_t states = built->dynamics.states();
    std::vector<Shape> shapes = {{states}, {states, built->spaces->actions.size()}};
    if (std::ssize(built->action) != states)
      shapes.push_back({static_cast<int32_t>(built->action.size())});
    for (const Numbers& given : changes_.rewards) {
      ASSIGN_OR_RETURN(
          const Numbers own,
          Now(given.name.empty() ? "rewards" : "the reward " + Quote(given.name), given, shapes));
      RETURN_IF_ERROR(SetReward(own, variant));
    }
    return variant;
  }

 private:
  absl::StatusOr<Numbers> Now(std::string_view what, const Numbers& given,
                              const std::vector<Shape>& shapes) {
    ASSIGN_OR_RETURN(const bool by_stage, ByStage(what, given, shapes, steps_));
    staged_ |= by_stage;
    return by_stage ? given.At(stage_) : given;
  }

  const Changes& changes_;
  const int32_t steps_;
  int32_t stage_ = 0;
  bool staged_ = false;
  Variant built_;  // With the parameters.
  int32_t rows_ = 0;
  Variant moved_;  // With the probabilities too.
};

std::vector<Numbers> Transposed(const SparseRows& rows, const features::FeatureTable& table,
                                const Shape& shape, Array<double>& storage) {
  const size_t size = rows.size();
  ReserveOrThrow(8.0 * static_cast<double>(size) * table.columns);
  storage.assign(size * table.columns, 0);
  for (size_t row = 0; row < size; ++row) {
    for (const uint32_t entry : rows.entries(row))
      storage[rows.column[entry] * size + row] = rows.value[entry];
  }
  std::vector<Numbers> columns;
  columns.reserve(table.names.size());
  for (const std::string& name : table.names)
    columns.push_back({name, shape, View<double>(storage).subspan(columns.size() * size, size)});
  return columns;
}

absl::Status CheckNamed(const features::FeatureTable& table) {
  if (std::ssize(table.names) == table.columns) return absl::OkStatus();
  return Error(kBadOption, "the table needs a header that names each column of numbers");
}

}  // namespace

absl::StatusOr<std::vector<Variant>> Vary(const std::shared_ptr<const Model>& model,
                                          const Parameters& parameters, const Changes& changes,
                                          int32_t steps, Job& job, const rules::Watcher& watcher) {
  Varier varier(changes, steps);
  std::vector<Variant> stages;
  for (int32_t stage = 0; stage == 0 || (varier.staged() && stage < steps); ++stage) {
    job.Poll();
    absl::StatusOr<Variant> made = varier.At(stage, model, parameters, job, watcher);
    if (!made.ok() && varier.staged())
      return Prefixed(fmt::format("stage {}", stage), made.status());
    RETURN_IF_ERROR(made.status());
    if (stage > 0 && made->model != stages[0].model && !SamePairs(*made->model, *stages[0].model))
      return Error(kBadOption,
                   "stage {} has other states or actions than the first; only rewards and "
                   "probabilities may change",
                   stage);
    stages.push_back(*std::move(made));
  }
  return stages;
}

absl::StatusOr<std::vector<Numbers>> ColumnsOf(const features::FeatureTable& table,
                                               Array<double>& storage) {
  RETURN_IF_ERROR(CheckNamed(table));
  std::vector<Numbers> columns = Transposed(table.rows, table, {table.rows.size()}, storage);
  // A first column that counts the rows is only their heading.
  const auto counts = [](const Numbers& first) {
    for (size_t i = 0; i < first.values.size(); ++i) {
      if (first.values[i] != first.values[0] + static_cast<double>(i)) return false;
    }
    return first.name == "draw" || first.name == "stage";
  };
  if (columns.size() > 1 && counts(columns[0])) columns.erase(columns.begin());
  return columns;
}

absl::StatusOr<std::vector<Numbers>> RewardsOf(const features::FeatureTable& table,
                                               const Model& model, Array<double>& storage) {
  RETURN_IF_ERROR(CheckNamed(table));
  ASSIGN_OR_RETURN(const features::Matrix matrix, features::Match(table, *model.spaces));
  const int32_t states = model.dynamics.states();
  for (int32_t s = 0; s < states; ++s) {
    if (!matrix.given[s] && !model.dynamics.terminal(s))
      return Error(kBadOption, "the table of rewards has no row for {}", model.spaces->Name(s));
  }
  return Transposed(matrix.rows, table,
                    matrix.per_state == 1 ? Shape{states} : Shape{states, matrix.per_state},
                    storage);
}

absl::StatusOr<NamedReward> Mixture(const Variant& variant, const Parameters& weights) {
  const Model& model = *variant.model;
  NamedReward sum{.of_pair = Array<double>(model.action.size(), 0),
                  .of_outcome = Array<double>(model.outcomes.column.size(), 0)};
  bool by_outcome = false;
  for (const auto& [name, weight] : weights) {
    ASSIGN_OR_RETURN(const size_t index, FindReward(model, name));
    if (!(std::abs(weight) <= kMaxFactor))
      return Error(kBadOption, "the weight of {} is {}; it must be within 1e30 of zero",
                   Quote(name), weight);
    const Payoff own = variant.PayoffOf(index);
    by_outcome |= !own.of_outcome.empty();
    for (size_t pair = 0; pair < sum.of_pair.size(); ++pair)
      sum.of_pair[pair] += weight * own.of_pair[pair];
    for (int32_t pair = 0; pair < model.outcomes.size(); ++pair) {
      for (const uint32_t entry : model.outcomes.entries(pair))
        sum.of_outcome[entry] +=
            weight * (own.of_outcome.empty() ? own.of_pair[pair] : own.of_outcome[entry]);
    }
  }
  if (!by_outcome) sum.of_outcome.clear();
  return sum;
}

}  // namespace markval::question
