#include "server/core/solve/bellman.h"

#include <cmath>

#include "server/core/solve/kernels.h"

namespace markval {

size_t Grain(size_t count, size_t entries) {
  constexpr size_t kWork = 1 << 14;  // About 10 microseconds.
  return std::max<size_t>(1, kWork * count / (entries + 2 * count + 1));
}

void Multiply(const SparseRows& rows, View<double> x, std::span<double> out, Job& job) {
  job.For(rows.size(), Grain(rows.size(), rows.column.size()), [&](size_t begin, size_t end) {
    kernels::MultiplyRows(&rows.begin[begin], end - begin, rows.column.data(), rows.value.data(),
                          x.data(), &out[begin]);
  });
}

// A stored probability is within (m + 4) roundings of the exactly normalised one, and a product of
// m terms adds m more. Only pairs near a state's maximum can affect it, and their rewards are no
// larger than the values, so a prohibitive reward costs no accuracy. A mean over n pairs adds 2n
// roundings in the same way, of the rewards too.
Bellman::Bellman(const Problem& problem, Job& job) : problem_(problem), job_(job) {
  const Dynamics& dynamics = problem.dynamics;
  if (!dynamics.row_of_pair.empty()) future_.resize(dynamics.rows.size());
  double terms = dynamics.terms;
  if (problem.control()) {
    choice_.resize(dynamics.states());
  } else {
    const size_t grain = Grain(dynamics.states(), dynamics.pair_count());
    const Residual largest = job.Sum(dynamics.states(), grain, [&](size_t begin, size_t end) {
      Residual part;
      for (size_t state = begin; state < end; ++state) {
        double mean = 0;
        for (const uint32_t k : dynamics.pairs(state)) {
          mean += problem.weights[k] * std::abs(problem.reward[k]);
        }
        part = part + Residual{0, static_cast<double>(dynamics.pairs(state).size()), mean};
      }
      return part;
    });
    terms += largest.high;
    largest_mean_reward_ = largest.magnitude;
  }
  relative_rounding_ = (2 * terms + 12) * kUnitRoundoff;
}

Residual Bellman::Apply(double gamma, View<double> v, std::span<double> out, double slack) {
  const Dynamics& dynamics = problem_.dynamics;
  const bool shared = !dynamics.row_of_pair.empty();
  if (shared) Multiply(dynamics.rows, v, future_, job_);
  const size_t grain =
      Grain(v.size(), dynamics.pair_count() + (shared ? 0 : dynamics.rows.column.size()));
  Residual residual = job_.Sum(v.size(), grain, [&](size_t begin, size_t end) {
    kernels::Pairs pairs{&dynamics.first_pair[begin], end - begin,    problem_.reward.data(),
                         dynamics.row_of_pair.data(), future_.data(), gamma};
    if (!shared) {
      thread_local Array<double> future;
      const size_t first = dynamics.first_pair[begin];
      future.resize(dynamics.first_pair[end] - first);
      kernels::MultiplyRows(&dynamics.rows.begin[first], future.size(), dynamics.rows.column.data(),
                            dynamics.rows.value.data(), v.data(), future.data());
      pairs.row = nullptr;
      pairs.future = future.data();
    }
    if (problem_.control()) {
      kernels::BestPairs(pairs, slack, &out[begin], &choice_[begin]);
    } else {
      kernels::MeanPairs(pairs, problem_.weights.data(), &out[begin]);
    }
    const kernels::Change change = kernels::Compare(&v[begin], &out[begin], end - begin);
    return Residual{change.low, change.high, change.magnitude};
  });
  residual.rounding = relative_rounding_ * (residual.magnitude + largest_mean_reward_);
  return residual;
}

Array<double> Bellman::PairValues(double gamma, View<double> v) {
  const Dynamics& dynamics = problem_.dynamics;
  Array<double> future(dynamics.rows.size());
  Multiply(dynamics.rows, v, future, job_);
  Array<double> q(dynamics.pair_count());
  job_.For(q.size(), Grain(q.size(), 0), [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k)
      q[k] = problem_.reward[k] + gamma * future[dynamics.row(k)];
  });
  return q;
}

}  // namespace markval
