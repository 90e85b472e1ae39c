#include "server/core/bellman/problem.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>

namespace markval::bellman {

using numeric::Grain;

namespace {

// Adds a state's rows by their weights. Many entries in a narrow band are summed in a dense array.
void MergeRows(const Dynamics& dynamics, const Choices& choices, int32_t state,
               numeric::RowSum& sum) {
  constexpr int64_t kLeastEntries = 32;
  int32_t low = INT32_MAX;
  int32_t high = 0;
  int64_t entries = 0;
  choices.ForEach(dynamics, state, [&](uint32_t pair, double /*weight*/) {
    const View<int32_t> next = dynamics.successors(pair);
    assert(std::ranges::is_sorted(next));
    if (next.empty()) return;
    low = std::min(low, next.front());
    high = std::max(high, next.back());
    entries += std::ssize(next);
  });
  if (entries < kLeastEntries || high - low > entries) {
    return choices.ForEach(dynamics, state, [&](uint32_t pair, double weight) {
      sum.Add(dynamics.rows, dynamics.row(pair), weight);
    });
  }
  thread_local Array<double> buffer;
  buffer.assign(high - low + 1, 0);
  double* const band = buffer.data();
  choices.ForEach(dynamics, state, [&](uint32_t pair, double weight) {
    const View<int32_t> next = dynamics.successors(pair);
    const double* const chance = dynamics.chances(pair).data();
    if (!next.empty() && next.back() - next.front() + 1 == std::ssize(next)) {
      double* const run = band + (next.front() - low);
      for (size_t i = 0; i < next.size(); ++i) run[i] += weight * chance[i];
    } else {
      for (size_t i = 0; i < next.size(); ++i) band[next[i] - low] += weight * chance[i];
    }
  });
  sum.Reserve(buffer.size());
  for (int32_t column = low; column <= high; ++column) sum.AddNew(column, band[column - low]);
}

}  // namespace

SparseRows PolicyRows(const Dynamics& dynamics, const Choices& choices, View<int32_t> states,
                      View<int32_t> rank, Job& job) {
  const SparseRows& from = dynamics.rows;
  const size_t size = states.empty() ? dynamics.states() : states.size();
  const auto state = [&](size_t i) { return states.empty() ? static_cast<int32_t>(i) : states[i]; };
  if (!choices.weights.empty()) {
    assert(states.empty());
    const auto merge = [&](size_t i, numeric::RowSum& sum) {
      MergeRows(dynamics, choices, state(i), sum);
    };
    return numeric::SumRows(size, size, dynamics.transitions, job, merge);
  }

  constexpr size_t kRowsAhead = 16;
  SparseRows rows{Array<uint32_t>(size + 1)};
  Array<uint32_t> source(size);
  rows.begin[0] = 0;
  job.For(size, Grain(size, 0), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const int32_t pair = choices.pair[state(i)];
      source[i] = pair < 0 ? 0 : from.begin[dynamics.row(pair)];
      rows.begin[i + 1] = pair < 0 ? 0 : dynamics.successors(pair).size();
    }
  });
  std::partial_sum(rows.begin.begin(), rows.begin.end(), rows.begin.begin());
  rows.column.resize(rows.begin.back());
  rows.value.resize(rows.begin.back());
  job.For(size, Grain(size, rows.begin.back()), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const size_t later = std::min(i + kRowsAhead, end - 1);
      for (const uint32_t ahead :
           {source[later], source[later] + rows.begin[later + 1] - rows.begin[later]}) {
        __builtin_prefetch(from.column.data() + ahead);
        __builtin_prefetch(from.value.data() + ahead);
      }
      const int32_t* column = from.column.data() + source[i];
      const double* value = from.value.data() + source[i];
      for (uint32_t entry = rows.begin[i], last = rows.begin[i + 1]; entry < last; ++entry) {
        rows.column[entry] = rank.empty() ? *column++ : rank[*column++];
        rows.value[entry] = *value++;
      }
    }
  });
  return rows;
}

Array<double> PairValues(const Problem& problem, double gamma, View<double> v, Job& job) {
  const Dynamics& dynamics = problem.dynamics;
  Array<double> future(dynamics.rows.size());
  numeric::Multiply(dynamics.rows, v, future, job);
  Array<double> q(dynamics.pair_count());
  job.For(q.size(), Grain(q.size(), 0), [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k) q[k] = problem.reward[k] + gamma * future[dynamics.row(k)];
  });
  return q;
}

double SolveState(const Problem& problem, double gamma, int32_t state, const double* v) {
  const Dynamics& dynamics = problem.dynamics;
  double best = dynamics.terminal(state) ? 0 : -HUGE_VAL;
  double mean = 0;
  double mean_stay = 0;
  for (const uint32_t pair : dynamics.pairs(state)) {
    const Onward onward(dynamics.rows, dynamics.row(pair), state, v);
    if (std::isnan(onward.future)) return NAN;
    if (problem.control()) {
      best = std::max(best, onward.Value(problem.reward[pair], gamma));
    } else {
      mean += problem.weights[pair] * (problem.reward[pair] + gamma * onward.future);
      mean_stay += problem.weights[pair] * onward.stay;
    }
  }
  return problem.control() ? best : mean / (1 - gamma * std::min(mean_stay, 1.0));
}

}  // namespace markval::bellman
