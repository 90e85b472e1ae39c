#include "server/core/bellman/soft_operator.h"

#include <cmath>
#include <numeric>

namespace markval::bellman {

SoftOperator::SoftOperator(const Problem& problem, double temperature, Job& job)
    : problem_(problem), temperature_(temperature), job_(job), choice_(size(), -1) {
  for (size_t state = 0; state < size(); ++state)
    most_pairs_ = std::max(most_pairs_, static_cast<double>(problem.dynamics.pairs(state).size()));
}

double SoftOperator::work() const {
  constexpr size_t kWorkOfAnExponential = 20;
  const Dynamics& dynamics = problem_.dynamics;
  return ProductWork(size(), dynamics.transitions + kWorkOfAnExponential * dynamics.pair_count());
}

// Taking the greatest Q out of the sum keeps every exponential within [0, 1].
Residual SoftOperator::Apply(double gamma, View<double> v, std::span<double> out,
                             double /*slack*/) {
  const Dynamics& dynamics = problem_.dynamics;
  chances_ = v.empty() ? Array<double>(problem_.reward.begin(), problem_.reward.end())
                       : PairValues(problem_, gamma, v, job_);
  ++revision_;
  const size_t grain = numeric::Grain(size(), static_cast<size_t>(work()));
  const numeric::Change change = job_.Sum(size(), grain, [&](size_t begin, size_t end) {
    for (size_t state = begin; state < end; ++state) {
      const auto q =
          std::span(chances_).subspan(dynamics.first_pair[state], dynamics.pairs(state).size());
      out[state] = 0;
      if (q.empty()) continue;
      const auto best = std::ranges::max_element(q);
      const double greatest = *best;
      choice_[state] = static_cast<int32_t>(dynamics.first_pair[state] + (best - q.begin()));
      for (double& entry : q)
        entry = entry == greatest ? 1 : std::exp((entry - greatest) / temperature_);
      const double sum = std::reduce(q.begin(), q.end());
      for (double& entry : q) entry /= sum;
      out[state] = greatest + temperature_ * std::log(sum);
    }
    return numeric::Compare(v.empty() ? nullptr : &v[begin], &out[begin], end - begin);
  });
  // Each Q's error counts by its chance, and their mean is within t log(pairs) of Tv.
  const double scale = change.magnitude + temperature_ * (1 + std::log(most_pairs_));
  return {change,
          numeric::RelativeRounding(dynamics.terms + most_pairs_) * scale + problem_.reward_error};
}

Transitions SoftOperator::Linearize() {
  return {PolicyRows(problem_.dynamics, {{}, chances_}, {}, {}, job_), !leaks(), job_};
}

}  // namespace markval::bellman
