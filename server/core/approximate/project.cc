// With features X, state weights D and a policy's chain (P, r), the weights w of TD(lambda) solve
//   X'D (I - gamma lambda P)^-1 (r - (I - gamma P) X w) = 0        (Tsitsiklis and Van Roy 1997).

#include <cmath>
#include <numeric>

#include "server/core/approximate/approximate.h"
#include "server/core/approximate/row_buffer.h"
#include "server/core/base/limits.h"
#include "server/core/criteria/occupancy.h"
#include "server/core/engine/linear_solver.h"
#include "server/core/features/matrix.h"

namespace markval::approximate {
namespace {

using Vector = Array<double>;

constexpr int32_t kFewFeatures = 32;  // So few are summed as dense, whatever they are.

class Projection {
 public:
  Projection(const Model& model, View<double> taken, const features::Features& features,
             engine::Monitor& monitor)
      : model_(model),
        choices_{{}, taken},
        monitor_(monitor),
        states_(model.dynamics.states()),
        size_(features.Size(*model.spaces)),
        chain_(bellman::PolicyRows(model.dynamics, choices_, {}, {}, monitor.job())),
        reward_(states_, 0),
        all_(states_) {
    for (int32_t s = 0; s < states_; ++s) {
      double ending = 0;
      choices_.ForEach(model.dynamics, s, [&](uint32_t pair, double chance) {
        reward_[s] += chance * model.reward[pair];
        ending += model.dynamics.ending(pair);
      });
      const View<int32_t> next = chain_.columns(s);
      over_.push_back(reward_[s] == 0 &&
                      (next.empty() ? ending == 0 : next.size() == 1 && next[0] == s));
    }
    std::iota(all_.begin(), all_.end(), 0);
    features.Encode({all_}, rows_);
  }

  absl::Status Weigh(const ProjectionQuery& query) {
    if (query.state_weights != nullptr) {
      ASSIGN_OR_RETURN(weight_, features::ByState("state_weights", *query.state_weights, model_));
    } else {
      weight_ = query.uniform ? Vector(states_, 1) : Stationary();
    }
    for (int32_t s = 0; s < states_; ++s) {
      if (!(weight_[s] >= 0 && weight_[s] <= kMaxReward)) {
        return Error(kBadOption, "state_weights is {} for {}; it must be finite and not negative",
                     weight_[s], model_.spaces->Name(s));
      }
      if (over_[s]) weight_[s] = 0;
    }
    const double total = std::reduce(weight_.begin(), weight_.end());
    if (total == 0)
      return Error(kBadOption, "only states where the episode is over have any weight");
    for (double& weight : weight_) weight /= total;
    return absl::OkStatus();
  }

  absl::StatusOr<Moments> Sum(bool dense) const {
    ASSIGN_OR_RETURN(const auto sums,
                     MomentSums::Make(size_, dense, /*symmetric=*/true, monitor_.job().pool()));
    Array<uint32_t> place(size_, 0);
    RowBuffer next;
    for (int32_t i = 0; dense && i < size_; ++i) next.Append(i, 0);
    for (int32_t s = 0; s < states_; ++s) {
      monitor_.job().PollAt(s);
      if (weight_[s] == 0) continue;
      if (!dense) next.Clear();
      std::ranges::fill(next.value, 0);
      for (const uint32_t e : chain_.entries(s)) {
        if (over_[chain_.column[e]]) continue;
        const features::Row row = rows_[chain_.column[e]];
        const double chance = chain_.value[e];
        if (dense) {
          row.ForEach([&](int32_t i, double x) { next.value[i] += chance * x; });
        } else {
          next.Add(row, chance, place);
        }
      }
      sums->Add({rows_[s], rows_[s], next.row(), reward_[s], 1, weight_[s]});
    }
    return sums->Read();
  }

  const Vector& reward() const { return reward_; }

  // X w.
  Vector Values(const Vector& weights) const {
    Vector values(states_);
    for (int32_t s = 0; s < states_; ++s) values[s] = over_[s] ? 0 : rows_[s].Times(weights.data());
    return values;
  }

  // X'D v.
  Vector Collect(const Vector& values) const {
    Vector sums(size_, 0);
    for (int32_t s = 0; s < states_; ++s) {
      rows_[s].ForEach([&](int32_t i, double x) { sums[i] += weight_[s] * x * values[s]; });
    }
    return sums;
  }

  // own * v + next * P v.
  Vector Mix(const Vector& values, double own, double next) const {
    Vector mixed(states_);
    numeric::Multiply(chain_, values, mixed, monitor_.job());
    for (int32_t s = 0; s < states_; ++s) mixed[s] = own * values[s] + next * mixed[s];
    return mixed;
  }

  // (I - decay P)^-1 v, for the same `decay` each time.
  Vector Accumulate(Vector values, double decay) {
    if (!solver_)
      solver_.emplace(bellman::Transitions(chain_, /*stochastic=*/false, monitor_.job()), decay,
                      memory_, monitor_);
    const double largest =
        std::abs(std::ranges::max(values, {}, [](double v) { return std::abs(v); }));
    return solver_->Solve(std::move(values), {1e-13 * largest / (1 - decay)}).x;
  }

  double Distance(const Vector& values, const Vector& exact) const {
    double sum = 0;
    for (int32_t s = 0; s < states_; ++s) sum += weight_[s] * std::pow(values[s] - exact[s], 2);
    return std::sqrt(sum);
  }

  // Whether no state receives more weight than it has, so that P lengthens nothing in the norm of
  // D.
  bool Balanced() const {
    Vector received(states_, 0);
    for (int32_t s = 0; s < states_; ++s) {
      for (const uint32_t e : chain_.entries(s))
        received[chain_.column[e]] += weight_[s] * chain_.value[e];
    }
    return std::ranges::all_of(all_, [&](int32_t s) {
      return over_[s] || received[s] <= weight_[s] * (1 + 1e-9) + 1e-14;
    });
  }

 private:
  // The visits in an episode or, if episodes need not end, the long-run shares of steps.
  Vector Stationary() const {
    const Vector start = model_.start.empty() ? Vector(states_, 1.0 / states_) : model_.start;
    Vector visits = criteria::ExpectedVisits(model_.dynamics, choices_, start, 1, monitor_).states;
    for (int32_t s = 0; s < states_; ++s) {
      if (over_[s]) visits[s] = 0;
      if (std::isinf(visits[s]))
        return criteria::StationaryShares(model_.dynamics, choices_, start, monitor_).states;
    }
    return visits;
  }

  const Model& model_;
  const bellman::Choices choices_;
  engine::Monitor& monitor_;
  const int32_t states_;
  const int32_t size_;
  const SparseRows chain_;
  Vector reward_;
  // Terminal, or resting for ever on no pay. Such a state has no features.
  std::vector<bool> over_;
  Array<int32_t> all_;
  features::Encoded rows_;
  Vector weight_;
  engine::LinearSolver::Memory memory_;
  std::optional<engine::LinearSolver> solver_;
};

// For lambda strictly between 0 and 1. Forming the equations would take a solve of the whole chain
// for each feature, so they are only applied, and the one-step model stands in for their inverse.
absl::StatusOr<Vector> SolveWithTraces(Projection& projection, const Moments& moments,
                                       Equations& gram, double gamma, double lambda, Job& job) {
  Equations one_step(moments, gamma, job);
  const Equations traced(moments, gamma * lambda, job);
  const auto collect = [&](Vector v) {
    return projection.Collect(projection.Accumulate(std::move(v), gamma * lambda));
  };
  return gram.Solve(
      [&](const Vector& w) { return collect(projection.Mix(projection.Values(w), 1, -gamma)); },
      [&](const Vector& b) { return one_step.Guess(traced.Times(gram.Guess(b))); },
      collect(projection.reward()));
}

// The model of a step that looks 1 / (1 - lambda) ahead on average.
absl::StatusOr<FeatureModel> ModelWithTraces(Projection& projection, Equations& gram, int32_t size,
                                             double gamma, double lambda, Job& job) {
  const auto fit = [&](Vector v) {
    return gram.Solve(projection.Collect(projection.Accumulate(std::move(v), gamma * lambda)));
  };
  const auto column = [&](int32_t j) {
    Vector unit(size, 0);
    unit[j] = 1;
    return fit(projection.Mix(projection.Values(unit), 0, 1 - lambda));
  };
  FeatureModel model;
  ASSIGN_OR_RETURN(model.transitions, MatrixOf(size, job, column));
  ASSIGN_OR_RETURN(model.reward, fit(projection.reward()));
  return model;
}

}  // namespace

absl::StatusOr<Approximation> Solve(const Model& model, const ProjectionQuery& query,
                                    engine::Monitor& monitor) {
  Job& job = monitor.job();
  const double gamma = query.gamma;
  const double lambda = query.lambda;
  ASSIGN_OR_RETURN(const auto features, FeaturesOf(model, query.features));
  if (features->traits().per_pair) {
    return Error(kBadOption, "to evaluate a policy, the features need one row for each state");
  }
  Approximation result{.features = features->Size(*model.spaces)};
  ASSIGN_OR_RETURN(result.solution,
                   criteria::Solve(model, {criteria::Discounted{gamma}, query.policy}, monitor));
  const Vector exact = std::move(result.solution.values);
  if (const auto at = std::ranges::find_if(exact, [](double v) { return std::isinf(v); });
      at != exact.end()) {
    return Error(kNoAnswer, "{} has an infinite value, which features cannot hold",
                 model.spaces->Name(at - exact.begin()));
  }
  ASSIGN_OR_RETURN(const Vector taken, PairWeights(*query.policy, model));
  Projection projection(model, taken, *features, monitor);
  RETURN_IF_ERROR(projection.Weigh(query));
  ASSIGN_OR_RETURN(const Moments moments,
                   projection.Sum(features->traits().dense || result.features <= kFewFeatures));
  Equations gram(moments, 0, job);
  ASSIGN_OR_RETURN(const Vector closest, gram.Solve(projection.Collect(exact)));

  const bool traces = gamma * lambda > 0;
  ASSIGN_OR_RETURN(result.weights,
                   lambda == 1 ? closest
                   : traces    ? SolveWithTraces(projection, moments, gram, gamma, lambda, job)
                               : Equations(moments, gamma, job).Solve(moments.reward));
  if (query.feature_model && lambda == 1) {
    result.model = {closest, {Array<uint32_t>(result.features + 1, 0)}};
  } else if (query.feature_model) {
    ASSIGN_OR_RETURN(result.model,
                     traces ? ModelWithTraces(projection, gram, result.features, gamma, lambda, job)
                            : ModelOf(moments, job));
  }

  criteria::Solution& solution = result.solution;
  solution.values = projection.Values(result.weights);
  result.rank = gram.Rank();
  result.error = projection.Distance(solution.values, exact);
  result.least_error = projection.Distance(projection.Values(closest), exact);
  const double contraction = lambda == 1 ? 0 : gamma * (1 - lambda) / (1 - gamma * lambda);
  if (contraction == 0 || (gamma < 1 && projection.Balanced())) {
    // The last term allows for the exact values' own error.
    result.bound =
        (result.least_error + 2 * solution.error_bound) / std::sqrt(1 - contraction * contraction);
  }
  Measure(model, Distance(solution.values, exact), solution);
  solution.TakeCounts(monitor);
  return result;
}

}  // namespace markval::approximate
