#include "server/core/learn/chain.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/base/limits.h"
#include "server/core/bellman/graph.h"
#include "server/core/criteria/occupancy.h"
#include "server/core/criteria/solve.h"

namespace markval::learn {
namespace {

absl::StatusOr<Model> ModelOf(const Samples& samples, const Following& following, double fill) {
  PairColumns columns;
  for (int32_t state = 0; state < samples.states(); ++state) {
    for (const uint32_t a : samples.AtomsOf(state))
      columns.Add(samples.atoms[a], following.chance[a] * samples.atoms[a].count);
    columns.Add({Outcome::kEnd, fill, 1}, following.untried[state]);
    columns.EndPair(state, 0);
  }
  return columns.Build(samples.states());
}

// Makes untried the states of the cycles that Chain describes, and says whether there were any.
bool ForgetDoubtfulCycles(const Samples& samples, const Model& model, Range possible,
                          Following& following, Job& job) {
  const bellman::Graph graph(model.dynamics, job);
  const bellman::Components classes = graph.ClosedClasses(graph.AllPairs());
  Flags doubtful(classes.count, 0);
  for (int32_t state = 0; state < samples.states(); ++state) {
    const double reward = model.reward[state];
    if (classes.of[state] < 0 || reward == 0) continue;
    double used = 0;
    for (const uint32_t a : samples.AtomsOf(state))
      used += following.chance[a] > 0 ? samples.atoms[a].count : 0;
    if (used < kVisitsToTrust || std::isfinite(reward > 0 ? possible.high : possible.low))
      doubtful[classes.of[state]] = 1;
  }
  for (int32_t state = 0; state < samples.states(); ++state) {
    if (classes.of[state] < 0 || !doubtful[classes.of[state]]) continue;
    following.untried[state] = 1;
    for (const uint32_t a : samples.AtomsOf(state)) following.chance[a] = 0;
  }
  return std::ranges::count(doubtful, 1) > 0;
}

absl::StatusOr<criteria::Solution> ValuesOf(const Model& model, double gamma, Job& job) {
  const Policy only{.uniform = true};
  return criteria::Solve(model, {criteria::Discounted{gamma}, &only}, job);
}

// Sets all of a chain but `reported`, from its `following`.
absl::Status Solve(const Samples& samples, const LearnerOptions& options, Chain& chain, Job& job) {
  chain.fill = std::clamp(options.Possible().Clamp(0), -kMaxReward, kMaxReward);
  ASSIGN_OR_RETURN(chain.model, ModelOf(samples, chain.following, chain.fill));
  if (options.gamma == 1 &&
      ForgetDoubtfulCycles(samples, chain.model, options.Possible(), chain.following, job)) {
    ASSIGN_OR_RETURN(chain.model, ModelOf(samples, chain.following, chain.fill));
  }
  ASSIGN_OR_RETURN(criteria::Solution solution, ValuesOf(chain.model, options.gamma, job));
  chain.values = std::move(solution.values);
  chain.error_bound = solution.error_bound;
  return absl::OkStatus();
}

absl::Status FindCoverage(Chain& chain, double gamma, Job& job) {
  Array<double>& untried = chain.following.untried;
  chain.coverage.assign(untried.size(), 1);
  if (std::ranges::count(untried, 0) == std::ssize(untried)) return absl::OkStatus();
  // Paying 1 for each untried action gives the discounted chance of reaching one.
  chain.model.reward.swap(untried);
  const absl::StatusOr<criteria::Solution> missing = ValuesOf(chain.model, gamma, job);
  chain.model.reward.swap(untried);
  RETURN_IF_ERROR(missing.status());
  std::ranges::transform(missing->values, chain.coverage.begin(), [&](double chance) {
    return 1 - chance < missing->error_bound ? 0 : chance < missing->error_bound ? 1 : 1 - chance;
  });
  return absl::OkStatus();
}

// Gives the chance of each state's untried actions to its samples. Nothing if that changes none.
std::optional<Following> WithStandIns(const Samples& samples, const Following& following) {
  std::optional<Following> filled;
  for (int32_t state = 0; state < samples.states(); ++state) {
    if (following.untried[state] == 0 || samples.PairsOf(state).empty()) continue;
    if (!filled) filled = following;
    const double chance = std::exchange(filled->untried[state], 0) / samples.Visits(state);
    for (const uint32_t a : samples.AtomsOf(state)) filled->chance[a] += chance;
  }
  return filled;
}

}  // namespace

Following Following::Of(const Samples& samples, const Policy& policy, int32_t actions) {
  Following following{Array<double>(samples.atoms.size(), 0), Array<double>(samples.states(), 1)};
  SparseRows chances;
  for (int32_t state = 0; state < samples.states(); ++state) {
    const auto tried = samples.PairsOf(state);
    if (tried.empty()) continue;
    policy.Chances({{&state, 1}}, actions, chances);
    if (!chances.entries(0).empty()) following.untried[state] = 0;
    for (const uint32_t e : chances.entries(0)) {
      const auto found = std::ranges::lower_bound(
          tried, chances.column[e], {}, [&](uint32_t pair) { return samples.pairs[pair].action; });
      if (found == tried.end() || samples.pairs[*found].action != chances.column[e]) {
        following.untried[state] += chances.value[e];
        continue;
      }
      const Samples::Pair& pair = samples.pairs[*found];
      for (const uint32_t a : pair.atoms()) following.chance[a] = chances.value[e] / pair.count;
    }
  }
  return following;
}

Following Following::Pooling(const Samples& samples, View<double> counts) {
  Following following{Array<double>(samples.atoms.size(), 0), Array<double>(samples.states(), 1),
                      /*pools=*/true};
  const auto count = [&](uint32_t a) {
    return counts.empty() ? samples.atoms[a].count : counts[a];
  };
  for (int32_t state = 0; state < samples.states(); ++state) {
    double total = 0;
    for (const uint32_t a : samples.AtomsOf(state)) total += count(a);
    if (total == 0) continue;
    following.untried[state] = 0;
    for (const uint32_t a : samples.AtomsOf(state))
      following.chance[a] = count(a) / samples.atoms[a].count / total;
  }
  return following;
}

absl::StatusOr<Chain> Chain::Of(const Samples& samples, Following following,
                                const LearnerOptions& options, Job& job) {
  std::optional<Following> stand_ins = WithStandIns(samples, following);
  Chain chain{std::move(following)};
  RETURN_IF_ERROR(Solve(samples, options, chain, job));
  RETURN_IF_ERROR(FindCoverage(chain, options.gamma, job));
  chain.reported = chain.values;
  if (!stand_ins) return chain;
  Chain filled{*std::move(stand_ins)};
  RETURN_IF_ERROR(Solve(samples, options, filled, job));
  chain.reported = std::move(filled.values);
  return chain;
}

Array<double> Chain::Visits(View<double> start, double gamma, Job& job) const {
  engine::Monitor monitor({}, job);
  const Array<double> always(values.size(), 1);
  Array<double> visits =
      criteria::ExpectedVisits(model.dynamics, {{}, always}, start, gamma, monitor).states;
  const Flags reached =
      numeric::Reached(bellman::PolicyRows(model.dynamics, {{}, always}, {}, {}, job), start);
  for (size_t s = 0; s < visits.size(); ++s) {
    const bool counts = gamma == 0 ? start[s] > 0 : reached[s] && !std::isinf(visits[s]);
    visits[s] = counts ? std::max(visits[s], 1e-300) : 0;
  }
  return visits;
}

}  // namespace markval::learn
