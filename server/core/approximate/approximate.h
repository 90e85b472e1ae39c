#ifndef MARKVAL_SERVER_CORE_APPROXIMATE_APPROXIMATE_H_
#define MARKVAL_SERVER_CORE_APPROXIMATE_APPROXIMATE_H_

#include <optional>

#include "server/core/approximate/equations.h"
#include "server/core/criteria/solve.h"
#include "server/core/features/spec.h"

// The answers that features give for a known model, each measured against the exact one.
namespace markval::approximate {

// The fields of these two mean what they do in Question, in solve.proto.
struct ProjectionQuery {
  const Policy* policy;
  features::FeatureSource features;
  double gamma;
  double lambda = 0;
  bool uniform = false;  // In place of the stationary weights.
  std::shared_ptr<const features::FeatureTable> state_weights;
  bool feature_model = false;
};
struct AnchorQuery {
  features::FeatureSource features;
  double gamma;
  bool minimize = false;
  bool q = false;
};

// The fields mean what they do in Approximation, in solve.proto, and Weights, in features.proto.
struct Approximation {
  criteria::Solution
      solution;  // Its values are the features', and its bound is on their true error.
  Array<double> weights;
  int32_t features = 0;
  std::optional<FeatureModel> model;
  std::optional<int32_t> rank;
  double error = 0;
  double least_error = 0;
  std::optional<double> bound;
};

// The limit of TD(lambda).
absl::StatusOr<Approximation> Solve(const Model& model, const ProjectionQuery& query,
                                    engine::Monitor& monitor);

// The fixed point q = GHq of Melo and Ribeiro (2007), which is the limit of anchored Q-learning.
absl::StatusOr<Approximation> Solve(const Model& model, const AnchorQuery& query,
                                    engine::Monitor& monitor);

// For both: the linear features of a model.
absl::StatusOr<std::shared_ptr<const features::Features>> FeaturesOf(
    const Model& model, const features::FeatureSource& source);

// For both: the largest difference between two arrays.
double Distance(View<double> found, View<double> exact);

// For both: widens an exact `solution`'s bound by the `distance` of its new values from the old,
// and takes its start value from them.
void Measure(const Model& model, double distance, criteria::Solution& solution);

}  // namespace markval::approximate

#endif  // MARKVAL_SERVER_CORE_APPROXIMATE_APPROXIMATE_H_
