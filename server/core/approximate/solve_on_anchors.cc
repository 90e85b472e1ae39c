#include <cmath>
#include <numeric>

#include "server/core/approximate/anchor_values.h"
#include "server/core/approximate/approximate.h"
#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/bellman/nested_operator.h"
#include "server/core/criteria/discounted.h"

namespace markval::approximate {
namespace {

// A model's pairs, as the features see them.
class AnchoredModel {
 public:
  AnchoredModel(const Model& model, const features::Features& features, double sign)
      : model_(model),
        actions_(model.spaces->actions.size()),
        sign_(sign),
        all_(model.dynamics.states()),
        anchors_(int64_t{features.Size(*model.spaces)} * features.Copies(actions_)) {
    std::iota(all_.begin(), all_.end(), 0);
    features.Closeness({all_}, rows_);
    for (const int32_t state : all_) {
      for (const uint32_t pair : model.dynamics.pairs(state)) {
        const features::Row row = RowOf(state, pair);
        for (int32_t k = 0; k < row.size; ++k) {
          if (row.value[k] < 1) continue;
          pairs_.emplace_back(row.index(k), pair);
          anchors_[row.index(k)].value = 0;
        }
      }
    }
    features.Encode({all_}, rows_);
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

  // The problem whose solution is `sign` times the anchors' values. Its points are the states that
  // they lead to.
  bellman::NestedProblem Nested() const {
    const Dynamics& dynamics = model_.dynamics;
    Array<int32_t> pair_of(anchors_.size(), -1);
    for (const auto& [anchor, pair] : pairs_) pair_of[anchor] = static_cast<int32_t>(pair);
    Array<int32_t> point_of(all_.size(), -1);
    bellman::NestedProblem nested;
    for (const int32_t pair : pair_of) {
      nested.reward.push_back(pair < 0 ? 0 : sign_ * model_.reward[pair]);
      for (size_t i = 0; pair >= 0 && i < dynamics.successors(pair).size(); ++i) {
        const int32_t next = dynamics.successors(pair)[i];
        if (point_of[next] < 0) point_of[next] = AddPoint(next, nested);
        nested.leads.Append(point_of[next], dynamics.chances(pair)[i]);
      }
      nested.leads.EndRow();
    }
    return nested;
  }

  void TakeSolution(View<double> values) {
    for (const auto& [anchor, pair] : pairs_) anchors_[anchor].value = sign_ * values[anchor];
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
  int32_t AddPoint(int32_t state, bellman::NestedProblem& nested) const {
    for (const uint32_t pair : model_.dynamics.pairs(state)) {
      const features::Row row = RowOf(state, pair);
      const double scale = StandInScale(row, anchors_.data());
      row.ForEach([&](int32_t i, double x) {
        if (x != 0 && anchors_[i].known()) nested.options.Append(i, scale * x);
      });
      nested.options.EndRow();
    }
    nested.first_option.push_back(nested.options.size());
    return static_cast<int32_t>(nested.first_option.size()) - 2;
  }

  features::Row RowOf(int32_t state, uint32_t pair) const {
    return rows_.Pair(state, model_.action[pair], actions_);
  }
  double Q(int32_t state, uint32_t pair) const {
    return Interpolate(RowOf(state, pair), anchors_.data());
  }

  const Model& model_;
  const int32_t actions_;
  const double sign_;
  Array<int32_t> all_;
  features::Encoded rows_;
  std::vector<Anchor> anchors_;
  std::vector<std::pair<int32_t, uint32_t>> pairs_;  // Each anchor that is a pair of the model.
};

}  // namespace

absl::StatusOr<Approximation> Solve(const Model& model, const AnchorQuery& query,
                                    engine::Monitor& monitor) {
  ASSIGN_OR_RETURN(const auto features, FeaturesOf(model, query.features));
  RETURN_IF_ERROR(CheckAnchored(*features, "solve"));
  const double gamma = query.gamma;
  Approximation result{.features = features->Size(*model.spaces)};
  RETURN_IF_ERROR(
      ReserveWeights(1.0 * result.features * features->Copies(model.spaces->actions.size()), 24));
  AnchoredModel anchored(model, *features, query.minimize ? -1 : 1);
  RETURN_IF_ERROR(anchored.Check());

  const criteria::Discounted with_q{gamma, /*q=*/true};
  ASSIGN_OR_RETURN(result.solution,
                   criteria::Solve(model, {with_q, nullptr, query.minimize}, monitor));
  criteria::Solution& solution = result.solution;
  const Array<double> exact = std::move(solution.q);
  anchored.Take(exact);
  result.least_error = Distance(anchored.Q(), exact);

  const bellman::NestedProblem nested = anchored.Nested();
  bellman::NestedOperator backup(nested, monitor.job());
  const criteria::Solution limit = criteria::SolveDiscounted(backup, gamma, monitor);
  anchored.TakeSolution(limit.values);
  solution.tolerance = std::max(solution.tolerance, limit.tolerance);
  if (limit.stop_reason != engine::StopReason::kConverged) solution.stop_reason = limit.stop_reason;

  for (int32_t state = 0; state < model.dynamics.states(); ++state) {
    std::tie(solution.values[state], solution.policy[state]) = anchored.Best(state);
  }
  solution.q = anchored.Q();
  result.weights = anchored.Weights();
  result.error = Distance(solution.q, exact);
  result.bound = (result.least_error + 3 * solution.error_bound) / (1 - gamma) + limit.error_bound;
  Measure(model, result.error, solution);
  if (!query.q) solution.q.clear();
  solution.TakeCounts(monitor);
  return result;
}

}  // namespace markval::approximate
