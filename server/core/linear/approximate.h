#ifndef MARKVAL_SERVER_CORE_LINEAR_APPROXIMATE_H_
#define MARKVAL_SERVER_CORE_LINEAR_APPROXIMATE_H_

#include <optional>

#include "server/core/features/spec.h"
#include "server/core/linear/equations.h"
#include "server/core/solve/solve.h"

// The answers that features give for a known model, each measured against the exact one.
namespace markval {

// The fields mean what they do in Question, in solve.proto.
struct ApproximateOptions {
  FeatureSource features;
  std::optional<double> lambda;
  std::string weighting;
  std::shared_ptr<const FeatureTable> state_weights;
  bool feature_model = false;
};

// The fields mean what they do in Approximation, in solve.proto, and Weights, in features.proto.
struct Approximation {
  Solution solution;  // Its values are the features', and its bound is on their true error.
  Array<double> weights;
  int32_t features = 0;
  std::optional<FeatureModel> model;
  std::optional<int32_t> rank;
  double error = 0;
  double least_error = 0;
  std::optional<double> bound;
};

// Evaluates `policy`, or solves if it is null. With no features, that is just the exact solution.
absl::StatusOr<Approximation> AnswerWith(const Model& model, const Policy* policy,
                                         const SolveOptions& options,
                                         const ApproximateOptions& approximate, Job& job);

// The limit of TD(lambda).
absl::StatusOr<Approximation> Project(const Model& model, const Policy& policy,
                                      const SolveOptions& options,
                                      const ApproximateOptions& approximate, Job& job);

// The fixed point q = GHq of Melo and Ribeiro (2007), which is the limit of anchored Q-learning.
absl::StatusOr<Approximation> SolveOnAnchors(const Model& model, const SolveOptions& options,
                                             const FeatureSource& source, Job& job);

// For both: the linear features of a model, for a question that they can answer.
absl::StatusOr<std::shared_ptr<const Features>> FeaturesOf(const Model& model,
                                                           const SolveOptions& options,
                                                           const FeatureSource& source);

// For both: the largest difference between two arrays.
double Distance(View<double> found, View<double> exact);

// For both: widens an exact `solution`'s bound by the `distance` of its new values from the old,
// and takes its start value from them.
void Measure(const Model& model, double distance, Solution& solution);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LINEAR_APPROXIMATE_H_
