#include "server/core/bellman/problem.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"

namespace markval::bellman {

using numeric::Grain;

numeric::RowMix PolicyMix(const Dynamics& dynamics, View<double> weights) {
  return {dynamics.rows, dynamics.first_pair, dynamics.row_of_pair, weights, dynamics.transitions};
}

SparseRows PolicyRows(const Dynamics& dynamics, const Choices& choices, View<int32_t> states,
                      View<int32_t> rank, Job& job) {
  const SparseRows& from = dynamics.rows;
  const size_t size = states.empty() ? dynamics.states() : states.size();
  const auto state = [&](size_t i) { return states.empty() ? static_cast<int32_t>(i) : states[i]; };
  if (dynamics.shifted()) {
    assert(states.empty());
    const size_t left_out = choices.weights.empty()
                                ? dynamics.pair_count() - std::min(size, dynamics.pair_count())
                                : std::ranges::count(choices.weights, 0);
    const size_t entries =
        (dynamics.pair_count() - left_out) * (1 + dynamics.transitions / dynamics.pair_count());
    if (entries > kMaxEntries) throw std::bad_alloc();
    ReserveOrThrow(12.0 * static_cast<double>(entries));
    return numeric::SumRows(
        size, dynamics.columns(), entries, job, [&](size_t s, numeric::RowSum& sum) {
          choices.ForEach(dynamics, state(s), [&](uint32_t pair, double weight) {
            sum.Reserve(dynamics.chances(pair).size());
            for (const uint32_t entry : from.entries(dynamics.row(pair)))
              sum.Add(from.column[entry] + dynamics.shifts[pair], weight * from.value[entry]);
          });
        });
  }
  if (!choices.weights.empty()) {
    assert(states.empty());
    return PolicyMix(dynamics, choices.weights).Assemble(dynamics.columns(), job);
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
  Array<double> q(dynamics.pair_count());
  if (dynamics.shifted()) {
    numeric::ForEach(q.size(), job, [&](size_t k) {
      q[k] = problem.reward[k] +
             gamma * dynamics.rows.Times(dynamics.row(k), v.data() + dynamics.shifts[k]);
    });
    return q;
  }
  Array<double> future(dynamics.rows.size());
  numeric::Multiply(dynamics.rows, v, future, job);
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
    const int32_t shift = dynamics.shift(pair);
    const Onward onward(dynamics.rows, dynamics.row(pair), state - shift, v + shift);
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
