#include "server/core/bellman/derived.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace markval::bellman {
namespace {

// Builds a reduced problem, a node at a time.
class Reducer {
 public:
  // `pairs` and `entries` are about how many it will be given.
  Reducer(const Problem& problem, View<int32_t> node_of, size_t nodes, size_t pairs, size_t entries,
          const Reduction& reduction)
      : problem_(problem),
        from_(problem.dynamics),
        node_of_(node_of),
        reduction_(reduction),
        shares_(from_.rows.column.size() < from_.transitions / kLeastSharing),
        place_(nodes, 0) {
    pairs += reduction.stoppers;
    to_.first_pair.reserve(nodes + 1);
    to_.rows.begin.reserve(pairs + 1);
    to_.termination.reserve(pairs);
    result_.reward.reserve(pairs);
    result_.origin.reserve(pairs);
    row_.Reserve((std::min(entries, from_.rows.column.size()) + 1) / 2);
  }

  void AddPairs(int32_t state) {
    for (const uint32_t pair : from_.pairs(state)) {
      if (reduction_.allowed.empty() || reduction_.allowed[pair]) AddPair(pair);
    }
  }

  void EndNode() {
    if (to_.states() < reduction_.stoppers) {
      row_.EndRow();
      to_.termination.push_back(1);
      Append(-1, 0, to_.rows.size() - 1);
    }
    to_.leaks |= to_.first_pair.back() == result_.reward.size();
    to_.first_pair.push_back(result_.reward.size());
  }

  Derived Finish() && {
    to_.rows.column.resize(to_.rows.begin.back());
    to_.rows.value.resize(to_.rows.begin.back());
    const bool ends = std::ranges::any_of(to_.termination, [](double p) { return p > 0; });
    if (!ends) to_.termination.clear();
    to_.leaks |= ends;
    to_.terms = 2 * from_.terms + 2;
    return std::move(result_);
  }

 private:
  static constexpr size_t kLeastSharing = 4;  // Pairs to a row, for a look-up to pay.

  // What became of a row.
  struct Reduced {
    uint32_t row;
    double paid;
    double scale;
  };

  void AddPair(uint32_t pair) {
    Reduced reduced{};
    if (shares_) {
      const auto [known, is_new] = by_row_.try_emplace(from_.row(pair));
      reduced = is_new ? known->second = AddRow(pair, -1) : known->second;
    } else {
      reduced = AddRow(pair, reduction_.skip_loops ? to_.states() : -1);
    }
    Append(static_cast<int32_t>(pair),
           (problem_.reward[pair] + reduction_.gamma * reduced.paid) / reduced.scale, reduced.row);
    if (!problem_.control()) result_.weights.push_back(problem_.weights[pair]);
    result_.reward_error = std::max(result_.reward_error, problem_.reward_error / reduced.scale);
  }

  // Adds a pair's row, less its entries for the node `skipped`.
  Reduced AddRow(uint32_t pair, int32_t skipped) {
    const View<int32_t> next = from_.successors(pair);
    const View<double> chance = from_.chances(pair);
    row_.Reserve(next.size() + 1);
    double ending = from_.ending(pair);
    double paid = 0;
    double moving = 0;
    bool loops = false;
    for (size_t i = 0; i < next.size(); ++i) {
      const int32_t node = node_of_[next[i]];
      if (node < 0) {
        ending += chance[i];
        if (!reduction_.outside.empty()) paid += chance[i] * reduction_.outside[next[i]];
      } else if (node == skipped) {
        loops = true;
      } else {
        moving += chance[i];
        row_.Add(node, chance[i]);
      }
    }
    const double leaving = ending + moving;
    if (leaving == 0) row_.Add(skipped, 1);
    row_.EndRow();
    const auto row = static_cast<uint32_t>(to_.rows.size() - 1);
    const double scale = loops && leaving > 0 ? leaving : 1;
    for (uint32_t e = to_.rows.begin[row]; scale != 1 && e < to_.rows.begin[row + 1]; ++e)
      to_.rows.value[e] /= scale;
    to_.termination.push_back(ending / scale);
    return {row, paid, scale};
  }

  void Append(int32_t origin, double reward, uint32_t row) {
    result_.origin.push_back(origin);
    result_.reward.push_back(reward);
    if (shares_) to_.row_of_pair.push_back(row);
    to_.transitions += to_.rows.columns(row).size();
  }

  const Problem& problem_;
  const Dynamics& from_;
  const View<int32_t> node_of_;
  const Reduction& reduction_;
  const bool shares_;  // Pairs keep sharing their rows, and so keep their loops.
  Derived result_;
  Dynamics& to_ = result_.dynamics;
  Array<uint32_t> place_;
  numeric::RowSum row_{to_.rows, place_};
  absl::flat_hash_map<uint32_t, Reduced> by_row_;
};

}  // namespace

Derived WithLoops(const Problem& problem, View<double> earned) {
  const Dynamics& from = problem.dynamics;
  Derived closed{{.rows = from.rows, .transitions = from.transitions, .terms = from.terms}};
  Dynamics& to = closed.dynamics;
  const auto add = [&](int32_t origin, uint32_t row, double reward) {
    closed.origin.push_back(origin);
    closed.reward.push_back(reward);
    to.row_of_pair.push_back(row);
    if (!problem.control()) closed.weights.push_back(origin < 0 ? 1 : problem.weights[origin]);
  };
  for (int32_t state = 0; state < from.states(); ++state) {
    for (const uint32_t pair : from.pairs(state))
      add(static_cast<int32_t>(pair), from.row(pair), problem.reward[pair]);
    if (from.terminal(state)) {
      add(-1, to.rows.size(), earned[state]);
      to.rows.Append(state, 1);
      to.rows.EndRow();
      ++to.transitions;
    }
    to.first_pair.push_back(closed.reward.size());
  }
  return closed;
}

Derived ChainOf(const Problem& problem, Job& job) {
  const Dynamics& from = problem.dynamics;
  const Choices choices{{}, problem.weights};
  Derived chain{{.rows = PolicyRows(from, choices, {}, {}, job), .ghosts = from.ghosts}};
  Dynamics& to = chain.dynamics;
  size_t most_terms = 0;
  size_t most_pairs = 0;
  for (int32_t state = 0; state < from.states(); ++state) {
    job.PollAt(state);
    if (!from.terminal(state)) {
      double reward = 0;
      double size = 0;
      double ending = 0;
      size_t pairs = 0;
      choices.ForEach(from, state, [&](uint32_t pair, double weight) {
        reward += weight * problem.reward[pair];
        size += weight * std::abs(problem.reward[pair]);
        ending += weight * from.ending(pair);
        ++pairs;
      });
      // Rewards that cancel lose digits. A mean that is zero but for rounding is taken as zero, so
      // that it does not make a total infinite.
      if (size > 2 * std::abs(reward)) {
        const double error = numeric::RelativeRounding(static_cast<double>(pairs)) * size;
        chain.reward_error = std::max(chain.reward_error, 2 * error);
        if (std::abs(reward) <= error) reward = 0;
      }
      most_pairs = std::max(most_pairs, pairs);
      most_terms = std::max(most_terms, pairs + to.rows.columns(state).size());
      to.rows.begin[chain.reward.size() + 1] = to.rows.begin[state + 1];  // Skips terminal rows.
      chain.reward.push_back(reward);
      if (!from.termination.empty()) to.termination.push_back(ending);
      to.leaks |= ending > 0;
    }
    to.leaks |= from.terminal(state);
    to.first_pair.push_back(chain.reward.size());
  }
  to.rows.begin.resize(chain.reward.size() + 1);
  if (std::ranges::count(to.termination, 0) == std::ssize(to.termination)) to.termination.clear();
  to.transitions = to.rows.column.size();
  to.terms = from.terms + static_cast<int32_t>(most_terms + 3 * most_pairs);
  return chain;
}

Derived Restrict(const Problem& problem, View<int32_t> states, View<int32_t> rank,
                 const Reduction& reduction, Job& job) {
  const Dynamics& from = problem.dynamics;
  size_t pairs = 0;
  for (const int32_t state : states) pairs += from.pairs(state).size();
  Reducer reducer(problem, rank, states.size(), pairs,
                  pairs * (1 + from.transitions / std::max<size_t>(from.pair_count(), 1)),
                  reduction);
  for (size_t i = 0; i < states.size(); ++i) {
    job.PollAt(i + 1);
    FetchAhead(from, states, i);
    reducer.AddPairs(states[i]);
    reducer.EndNode();
  }
  return std::move(reducer).Finish();
}

Derived WithPairs(const Problem& problem, const Flags& allowed, Job& job) {
  Array<int32_t> all(problem.dynamics.states());
  std::iota(all.begin(), all.end(), 0);
  return Restrict(problem, all, all, {.allowed = allowed}, job);
}

Derived Quotient(const Problem& problem, const Components& nodes, const Reduction& reduction,
                 Job& job) {
  const Dynamics& from = problem.dynamics;
  const numeric::Lists members = numeric::GroupBy(nodes.count, [&](const auto& add) {
    for (int32_t state = 0; state < from.states(); ++state) {
      if (nodes.of[state] >= 0) add(nodes.of[state], state);
    }
  });
  Reducer reducer(problem, nodes.of, nodes.count, from.pair_count(), from.transitions, reduction);
  for (int32_t node = 0; node < nodes.count; ++node) {
    for (const int32_t state : members[node]) {
      job.PollAt(state + 1);
      reducer.AddPairs(state);
    }
    reducer.EndNode();
  }
  return std::move(reducer).Finish();
}

}  // namespace markval::bellman
