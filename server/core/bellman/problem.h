#ifndef MARKVAL_SERVER_CORE_BELLMAN_PROBLEM_H_
#define MARKVAL_SERVER_CORE_BELLMAN_PROBLEM_H_

#include <algorithm>
#include <cstdint>

#include "server/core/model/model.h"
#include "server/core/numeric/rounding.h"
#include "server/core/numeric/row_mix.h"

namespace markval::bellman {

// Rewards to maximise over some dynamics or, with `weights`, to average under that policy.
struct Problem {
  const Dynamics& dynamics;
  View<double> reward;      // For each pair.
  View<double> weights;     // For each pair, or empty.
  double reward_error = 0;  // How far rounding may have moved a reward.

  bool control() const { return weights.empty(); }
};

// What a policy does: a pair for each state, -1 for none, or else a weight for each pair.
struct Choices {
  View<int32_t> pair;
  View<double> weights;

  template <typename Visit>
  void ForEach(const Dynamics& dynamics, int32_t state, const Visit& visit) const {
    if (weights.empty()) {
      if (pair[state] >= 0) visit(static_cast<uint32_t>(pair[state]), 1.0);
      return;
    }
    for (const uint32_t k : dynamics.pairs(state)) {
      if (weights[k] > 0) visit(k, weights[k]);
    }
  }
};

// The transition matrix of the policy with these weights. REQUIRES: the columns of each row
// increase.
numeric::RowMix PolicyMix(const Dynamics& dynamics, View<double> weights);

// A policy's transition matrix. Row and column i stand for `states[i]`, and `rank` is the inverse;
// if both are empty, for state i. REQUIRES: the policy does not lead out of `states`. With weights,
// those are empty and the columns of each row increase. It takes shifts and ghosts, with no
// `states`.
SparseRows PolicyRows(const Dynamics& dynamics, const Choices& choices, View<int32_t> states,
                      View<int32_t> rank, Job& job);

// The value of every pair, given those of the states that follow. It takes shifts.
Array<double> PairValues(const Problem& problem, double gamma, View<double> v, Job& job);

// Where one row of a state leads, with its self-loop set apart.
struct Onward {
  Onward(const SparseRows& rows, size_t row, int64_t state, const double* v) {
    for (const uint32_t entry : rows.entries(row)) {
      if (rows.column[entry] == state) [[unlikely]] {
        stay = std::min(rows.value[entry], 1.0);
      } else {
        future += rows.value[entry] * v[rows.column[entry]];
      }
    }
  }

  // The value of the state if it always takes that row.
  double Value(double reward, double gamma) const {
    return stay == 0 ? reward + gamma * future : (reward + gamma * future) / (1 - gamma * stay);
  }

  double future = 0;  // The other states' entries times v.
  double stay = 0;
};

// The value of `state` that solves its own equation, given the other states' values in `v`. It is
// NaN if one that it needs is.
double SolveState(const Problem& problem, double gamma, int32_t state, const double* v);

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_PROBLEM_H_
