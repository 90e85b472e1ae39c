#include <cmath>
#include <numeric>

#include "server/core/limits.h"
#include "server/core/linear/anchor_values.h"
#include "server/core/linear/approximate.h"
#include "server/core/memory.h"
#include "server/core/solve/monitor.h"

namespace markval {
namespace {

// A model's pairs, as the features see them.
class AnchoredModel {
 public:
  AnchoredModel(const Model& model, const Features& features, double sign)
      : model_(model),
        actions_(model.spaces->actions.size()),
        sign_(sign),
        all_(model.dynamics.states()),
        anchors_(int64_t{features.Size(*model.spaces)} * features.Copies(actions_)) {
    std::iota(all_.begin(), all_.end(), 0);
    features.Closeness({all_}, rows_);
    for (const int32_t state : all_) {
      for (const uint32_t pair : model.dynamics.pairs(state)) {
        const Row row = RowOf(state, pair);
        for (int32_t k = 0; k < row.size; ++k) {
          if (row.value[k] < 1) continue;
          pairs_.emplace_back(row.index(k), pair);
          anchors_[row.index(k)].value = 0;
          for (const int32_t next : model.dynamics.successors(pair)) reached_.push_back(next);
        }
      }
    }
    features.Encode({all_}, rows_);
    std::ranges::sort(reached_);
    reached_.erase(std::unique(reached_.begin(), reached_.end()), reached_.end());
  }

  // Refuses a pair with no available anchor, which would have no value.
  absl::Status Check() const {
    for (const int32_t state : all_) {
      for (const uint32_t pair : model_.dynamics.pairs(state)) {
        if (!std::isnan(Q(state, pair))) continue;
        return Error(kNoAnswer, "{} has no anchor where that action is available",
                     model_.spaces->Name(state, model_.action[pair]));
      }
    }
    return absl::OkStatus();
  }

  // Sets the anchors to their entries of `q`.
  void Take(View<double> q) {
    for (const auto& [anchor, pair] : pairs_) anchors_[anchor].value = q[pair];
  }

  // Backs each anchor up once, and returns the largest change and value.
  std::pair<double, double> BackUp(double gamma, Array<double>& values, Job& job) {
    job.For(reached_.size(), 4096, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) values[reached_[i]] = Best(reached_[i]).first;
    });
    const Dynamics& dynamics = model_.dynamics;
    double change = 0;
    double largest = 0;
    for (const auto& [anchor, pair] : pairs_) {
      double future = 0;
      for (const uint32_t e : dynamics.rows.entries(dynamics.row(pair))) {
        future += dynamics.rows.value[e] * values[dynamics.rows.column[e]];
      }
      const double value = model_.reward[pair] + gamma * future;
      change = std::max(change, std::abs(value - std::exchange(anchors_[anchor].value, value)));
      largest = std::max(largest, std::abs(value));
    }
    return {change, largest};
  }

  // A state's value and action.
  std::pair<double, int32_t> Best(int32_t state) const {
    std::pair<double, int32_t> best = {0, -1};
    for (const uint32_t pair : model_.dynamics.pairs(state)) {
      const double q = Q(state, pair);
      if (best.second < 0 || sign_ * q > sign_ * best.first) best = {q, model_.action[pair]};
    }
    return best;
  }

  Array<double> Q() const {
    Array<double> q(model_.reward.size());
    for (const int32_t state : all_) {
      for (const uint32_t pair : model_.dynamics.pairs(state)) q[pair] = Q(state, pair);
    }
    return q;
  }

  Array<double> Weights() const {
    Array<double> weights(anchors_.size());
    std::ranges::transform(anchors_, weights.begin(), &Anchor::weight);
    return weights;
  }

 private:
  Row RowOf(int32_t state, uint32_t pair) const {
    return rows_.Pair(state, model_.action[pair], actions_);
  }
  double Q(int32_t state, uint32_t pair) const {
    return Interpolate(RowOf(state, pair), anchors_.data());
  }

  const Model& model_;
  const int32_t actions_;
  const double sign_;
  Array<int32_t> all_;
  Encoded rows_;
  std::vector<Anchor> anchors_;
  std::vector<std::pair<int32_t, uint32_t>> pairs_;  // Each anchor that is a pair of the model.
  std::vector<int32_t> reached_;                     // Their successors.
};

}  // namespace

absl::StatusOr<Approximation> SolveOnAnchors(const Model& model, const SolveOptions& options,
                                             const FeatureSource& source, Job& job) {
  Monitor monitor(options, job);
  ASSIGN_OR_RETURN(const auto features, FeaturesOf(model, options, source));
  RETURN_IF_ERROR(CheckAnchored(*features, "solve"));
  const double gamma = options.gamma.value_or(model.gamma.value_or(0));
  if (gamma == 1) return Error(kBadOption, "solving with features needs a gamma below 1");
  Approximation result{.features = features->Size(*model.spaces)};
  RETURN_IF_ERROR(
      ReserveWeights(1.0 * result.features * features->Copies(model.spaces->actions.size()), 24));
  AnchoredModel anchored(model, *features, options.minimize || model.costs ? -1 : 1);
  RETURN_IF_ERROR(anchored.Check());

  SolveOptions with_q = options;
  with_q.q = true;
  ASSIGN_OR_RETURN(result.solution, Solve(model, with_q, job));
  Solution& solution = result.solution;
  const Array<double> exact = std::move(solution.q);
  anchored.Take(exact);
  result.least_error = Distance(anchored.Q(), exact);

  // GH contracts by gamma, so the limit is within gamma / (1 - gamma) of the last change.
  double remaining = 0;
  do {
    const auto [change, largest] = anchored.BackUp(gamma, solution.values, job);
    remaining = change * gamma / (1 - gamma);
    if (change <= 1e-15 * largest) break;
    monitor.Proved(remaining, solution.tolerance);
    monitor.Tick();
    if (monitor.OutOfTime()) solution.stop_reason = StopReason::kTimeLimit;
  } while (remaining > solution.tolerance && !monitor.OutOfTime());

  for (int32_t state = 0; state < model.dynamics.states(); ++state) {
    std::tie(solution.values[state], solution.policy[state]) = anchored.Best(state);
  }
  solution.q = anchored.Q();
  result.weights = anchored.Weights();
  result.error = Distance(solution.q, exact);
  result.bound = (result.least_error + 3 * solution.error_bound) / (1 - gamma) + remaining;
  Measure(model, result.error, solution);
  if (!options.q) solution.q.clear();
  solution.seconds = monitor.seconds();
  return result;
}

}  // namespace markval
