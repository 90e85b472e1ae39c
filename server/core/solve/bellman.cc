#include "server/core/solve/bellman.h"

#include <cmath>

#include "server/core/solve/kernels.h"

namespace markval {
namespace {

// Whether the rows of some pairs lie one after another.
bool AdjacentRows(const Dynamics& dynamics, size_t first, size_t count) {
  if (count == 0 || dynamics.row_of_pair.empty()) return count > 0;
  const uint32_t* const row = &dynamics.row_of_pair[first];
  uint32_t gaps = 0;
  for (size_t i = 1; i < count; ++i) gaps |= row[i] - row[i - 1] - 1;
  return gaps == 0;
}

}  // namespace

size_t Grain(size_t count, size_t entries) {
  constexpr size_t kWork = 1 << 14;  // About 10 microseconds.
  return std::max<size_t>(1, kWork * count / (entries + 2 * count + 1));
}

void Multiply(const SparseRows& rows, View<double> x, std::span<double> out, Job& job) {
  job.For(rows.size(), Grain(rows.size(), rows.column.size()), [&](size_t begin, size_t end) {
    kernels::MultiplyRows(&rows.begin[begin], nullptr, end - begin, rows.column.data(),
                          rows.value.data(), x.data(), &out[begin]);
  });
}

// Only pairs near a state's maximum can affect it, and their rewards are no larger than the values,
// so a prohibitive reward costs no accuracy. A mean over n pairs counts as n more terms, and rounds
// the rewards too.
Bellman::Bellman(const Problem& problem, Job& job) : problem_(problem), job_(job) {
  const Dynamics& dynamics = problem.dynamics;
  if (3 * dynamics.rows.column.size() < 2 * dynamics.transitions)
    future_.resize(dynamics.rows.size());
  double terms = dynamics.terms;
  if (problem.control()) {
    choice_.resize(dynamics.states());
  } else {
    const double pairs = AverageRewards();
    joined_ = uniform_ && terms * pairs <= 128;
    terms = pairs + (joined_ ? terms * pairs : terms);
  }
  relative_rounding_ = RelativeRounding(terms);
}

double Bellman::AverageRewards() {
  struct Survey {
    size_t most_pairs = 0;
    double largest_reward = 0;
    bool uniform = true;

    Survey operator+(const Survey& other) const {
      return {std::max(most_pairs, other.most_pairs),
              std::max(largest_reward, other.largest_reward), uniform && other.uniform};
    }
  };
  const Dynamics& dynamics = problem_.dynamics;
  const View<double> weights = problem_.weights;
  mean_reward_.resize(dynamics.states());
  const size_t grain = Grain(dynamics.states(), dynamics.pair_count());
  const Survey all = job_.Sum(dynamics.states(), grain, [&](size_t begin, size_t end) {
    Survey part;
    for (size_t state = begin; state < end; ++state) {
      Survey own{dynamics.pairs(state).size()};
      double mean = 0;
      for (const uint32_t k : dynamics.pairs(state)) {
        mean += weights[k] * problem_.reward[k];
        own.largest_reward += weights[k] * std::abs(problem_.reward[k]);
        own.uniform &= weights[k] == weights[dynamics.first_pair[state]];
      }
      mean_reward_[state] = mean;
      part = part + own;
    }
    return part;
  });
  largest_mean_reward_ = all.largest_reward;
  uniform_ = all.uniform;
  return static_cast<double>(all.most_pairs);
}

size_t Bellman::work() const {
  const Dynamics& dynamics = problem_.dynamics;
  return dynamics.states() + dynamics.pair_count() +
         (future_.empty() ? dynamics.transitions : dynamics.rows.column.size());
}

Residual Bellman::Apply(double gamma, View<double> v, std::span<double> out, double slack) {
  if (!future_.empty()) Multiply(problem_.dynamics.rows, v, future_, job_);
  return Pass(gamma, v.data(), out, slack);
}

Residual Bellman::ApplyToZero(std::span<double> out) { return Pass(0, nullptr, out, 0); }

void Bellman::MeanOfJoinedRows(double gamma, const double* v, const uint32_t* row_begin,
                               size_t first_state, std::span<double> out) const {
  const SparseRows& rows = problem_.dynamics.rows;
  const uint32_t* const first_pair = &problem_.dynamics.first_pair[first_state];
  thread_local Array<uint32_t> begin;
  begin.resize(out.size() + 1);
  for (size_t i = 0; i <= out.size(); ++i) begin[i] = row_begin[first_pair[i] - first_pair[0]];
  kernels::MultiplyRows(begin.data(), nullptr, out.size(), rows.column.data(), rows.value.data(), v,
                        out.data());
  for (size_t i = 0; i < out.size(); ++i) {
    const int32_t pairs = std::max(static_cast<int32_t>(first_pair[i + 1] - first_pair[i]), 1);
    out[i] = mean_reward_[first_state + i] + gamma * out[i] / pairs;
  }
}

Residual Bellman::Pass(double gamma, const double* v, std::span<double> out, double slack) {
  const Dynamics& dynamics = problem_.dynamics;
  const SparseRows& rows = dynamics.rows;
  const bool shared = !future_.empty() && v != nullptr;
  const size_t grain =
      Grain(out.size(), dynamics.pair_count() + (future_.empty() ? dynamics.transitions : 0));
  Residual residual = job_.Sum(out.size(), grain, [&](size_t begin, size_t end) {
    thread_local Array<double> own;
    const size_t first = dynamics.first_pair[begin];
    const size_t count = dynamics.first_pair[end] - first;
    const bool adjacent = v != nullptr && !shared && AdjacentRows(dynamics, first, count);
    const uint32_t* const row_begin = rows.begin.data() + (adjacent ? dynamics.row(first) : 0);
    if (adjacent && joined_) {
      MeanOfJoinedRows(gamma, v, row_begin, begin, out.subspan(begin, end - begin));
    } else {
      if (v == nullptr) {
        own.assign(std::max(count, end - begin), 0);
      } else if (!shared && count > 0) {
        own.resize(count);
        kernels::MultiplyRows(row_begin, adjacent ? nullptr : &dynamics.row_of_pair[first], count,
                              rows.column.data(), rows.value.data(), v, own.data());
      }
      const kernels::Pairs pairs{&dynamics.first_pair[begin], end - begin,
                                 shared ? dynamics.row_of_pair.data() : nullptr,
                                 shared ? future_.data() : own.data(), gamma};
      if (problem_.control()) {
        kernels::BestPairs(pairs, problem_.reward.data(), slack, &out[begin], &choice_[begin]);
      } else {
        kernels::MeanPairs(pairs, uniform_ ? nullptr : problem_.weights.data(),
                           &mean_reward_[begin], &out[begin]);
      }
    }
    const kernels::Change change =
        kernels::Compare(v == nullptr ? own.data() : v + begin, &out[begin], end - begin);
    return Residual{change.low, change.high, change.magnitude};
  });
  residual.rounding =
      relative_rounding_ * (residual.magnitude + largest_mean_reward_) + problem_.reward_error;
  return residual;
}

Array<double> PairValues(const Problem& problem, double gamma, View<double> v, Job& job) {
  const Dynamics& dynamics = problem.dynamics;
  Array<double> future(dynamics.rows.size());
  Multiply(dynamics.rows, v, future, job);
  Array<double> q(dynamics.pair_count());
  job.For(q.size(), Grain(q.size(), 0), [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k) q[k] = problem.reward[k] + gamma * future[dynamics.row(k)];
  });
  return q;
}

}  // namespace markval
