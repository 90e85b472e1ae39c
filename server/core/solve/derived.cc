#include "server/core/solve/derived.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/model/row_store.h"
#include "server/core/solve/rows.h"

namespace markval {

Derived ChainOf(const Problem& problem, Job& job) {
  const Dynamics& from = problem.dynamics;
  const Choices choices{{}, problem.weights};
  Derived chain{{.rows = PolicyRows(from, choices, {}, {}, job)}};
  Dynamics& to = chain.dynamics;
  size_t most_terms = 0;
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
      // A mean that is zero but for rounding must not make a total infinite.
      const double error = pairs > 1 ? RelativeRounding(static_cast<double>(pairs)) * size : 0;
      chain.reward_error = std::max(chain.reward_error, 2 * error);
      most_terms = std::max(most_terms, pairs + to.rows.columns(state).size());
      to.rows.begin[chain.reward.size() + 1] = to.rows.begin[state + 1];  // Skips terminal rows.
      chain.reward.push_back(std::abs(reward) > error ? reward : 0);
      if (!from.termination.empty()) to.termination.push_back(ending);
      to.leaks |= ending > 0;
    }
    to.leaks |= from.terminal(state);
    to.first_pair.push_back(chain.reward.size());
  }
  to.rows.begin.resize(chain.reward.size() + 1);
  if (std::ranges::count(to.termination, 0) == std::ssize(to.termination)) to.termination.clear();
  to.transitions = to.rows.column.size();
  to.terms = from.terms + static_cast<int32_t>(most_terms);
  return chain;
}

Derived Quotient(const Problem& problem, const Components& nodes, const Flags& allowed,
                 int32_t stoppers, Job& job) {
  const Dynamics& from = problem.dynamics;
  const Lists members = GroupBy(nodes.count, [&](const auto& add) {
    for (int32_t state = 0; state < from.states(); ++state) {
      if (nodes.of[state] >= 0) add(nodes.of[state], state);
    }
  });
  Derived result{.reward_error = problem.reward_error};
  RowStore rows;
  rows.Reserve(from.pair_count() + stoppers, from.rows.column.size());
  Array<uint32_t> first_pair = {0};
  Array<int32_t> columns;
  Array<double> weights;
  const auto add = [&](int32_t origin, double reward, double ending) {
    rows.Add(RawRow(columns, weights, ending));
    result.origin.push_back(origin);
    result.reward.push_back(reward);
    columns.clear();
    weights.clear();
  };
  for (int32_t node = 0; node < nodes.count; ++node) {
    for (const int32_t state : members[node]) {
      for (const uint32_t pair : from.pairs(state)) {
        job.PollAt(pair);
        if (!allowed[pair]) continue;
        double ending = from.ending(pair);
        for (const uint32_t entry : from.rows.entries(from.row(pair))) {
          if (const int32_t next = nodes.of[from.rows.column[entry]]; next < 0) {
            ending += from.rows.value[entry];
          } else {
            columns.push_back(next);
            weights.push_back(from.rows.value[entry]);
          }
        }
        add(static_cast<int32_t>(pair), problem.reward[pair], ending);
      }
    }
    if (node < stoppers) add(-1, 0, 1);
    first_pair.push_back(rows.pairs());
  }
  result.dynamics = std::move(rows).Finish(std::move(first_pair));
  result.dynamics.terms += from.terms + 2;
  return result;
}

}  // namespace markval
