#include "server/core/linear/approximate.h"

#include <cmath>

#include "server/core/limits.h"
#include "server/core/memory.h"
#include "server/core/solve/target.h"

namespace markval {

absl::StatusOr<Approximation> AnswerWith(const Model& model, const Policy* policy,
                                         const SolveOptions& options,
                                         const ApproximateOptions& approximate, Job& job) {
  const bool exact = approximate.features.empty();
  // With no rewards, every policy is the best, so only a given one has an occupancy.
  const bool one_policy = policy != nullptr || model.spaces->actions.size() == 1;
  if (!options.reach)
    RETURN_IF_ERROR(
        CheckRewards(model, !(options.occupancy && one_policy) && options.terminal_values.empty()));
  if (!options.targets.empty() || options.reach) {
    if (!exact) return Error(kBadOption, "features do not go with a target");
    ASSIGN_OR_RETURN(Solution solution, AnswerToTarget(model, policy, options, job));
    return Approximation{std::move(solution)};
  }
  if (!exact && policy != nullptr) return Project(model, *policy, options, approximate, job);
  if (approximate.lambda || !approximate.weighting.empty() || approximate.state_weights ||
      approximate.feature_model) {
    return Error(
        kBadOption,
        "lambda, weighting, state_weights and feature_model are for evaluating with features");
  }
  if (!exact) return SolveOnAnchors(model, options, approximate.features, job);
  ASSIGN_OR_RETURN(Solution solution, policy != nullptr ? Evaluate(model, *policy, options, job)
                                                        : Solve(model, options, job));
  return Approximation{std::move(solution)};
}

absl::StatusOr<std::shared_ptr<const Features>> FeaturesOf(const Model& model,
                                                           const SolveOptions& options,
                                                           const FeatureSource& source) {
  if (options.horizon || options.average || options.occupancy) {
    return Error(kBadOption, "features go with gamma, and not with horizon, average or occupancy");
  }
  ASSIGN_OR_RETURN(const Representation made, MakeRepresentation(source, *model.spaces));
  if (!made.linear()) {
    return Error(
        kBadOption,
        "features {} are not linear; they can be learned in a session, from a simulated log",
        Quote(source.spec));
  }
  for (int32_t state = 0; state < model.dynamics.states(); ++state) {
    if (model.dynamics.terminal(state) || made.features->Covers(state)) continue;
    return Error(kBadOption, "the features have no row for {}", model.spaces->Name(state));
  }
  // The equations may prove to be sparse, so their share only makes other solves wait.
  const double equations = 48 * std::pow(made.features->Size(*model.spaces), 2);
  RETURN_IF_ERROR(ReserveMemory(
      "the solve", SolveBytes(model, options) +
                       std::min(equations, 0.25 * static_cast<double>(limits().memory))));
  return made.features;
}

double Distance(View<double> found, View<double> exact) {
  double distance = 0;
  for (size_t i = 0; i < exact.size(); ++i)
    distance = std::max(distance, std::abs(found[i] - exact[i]));
  return distance;
}

void Measure(const Model& model, double distance, Solution& solution) {
  solution.error_bound += distance * (1 + 1e-15);
  solution.start_value = StartValue(model.start, solution.values);
}

}  // namespace markval
