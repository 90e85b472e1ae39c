#include "server/core/solve/solve.h"

#include <cmath>
#include <utility>

#include "server/core/solve/discounted.h"

namespace markval {
namespace {

absl::StatusOr<Solution> Answer(const Model& model, View<double> weights,
                                const SolveOptions& options, Monitor& monitor) {
  const std::optional<double> gamma = options.gamma ? options.gamma : model.gamma;
  if (!gamma) return Error(kBadOption, "there is no discount: give gamma");
  RETURN_IF_ERROR(CheckGamma(*gamma));
  if (*gamma == 1 || options.average || options.horizon)
    return Error(kBadOption, "gamma must be below 1");
  if (options.tolerance && !(*options.tolerance > 0))
    return Error(kBadOption, "tolerance is {}; it must be above 0", *options.tolerance);
  if (options.time_limit && !(*options.time_limit >= 0))
    return Error(kBadOption, "time_limit is {}; it must not be negative", *options.time_limit);
  const bool negate = weights.empty() && (options.minimize || model.costs);
  Array<double> negated;
  if (negate) {
    for (const double reward : model.reward) negated.push_back(-reward);
  }
  const Problem problem{model.dynamics, negate ? negated : model.reward, weights};
  Solution solution = SolveDiscounted(problem, *gamma, monitor);
  if (options.q) solution.q = Bellman(problem, monitor.job()).PairValues(*gamma, solution.values);
  if (negate) {
    for (double& value : solution.values) value = 0 - value;
    for (double& value : solution.q) value = 0 - value;
  }
  for (int32_t& pair : solution.policy) pair = pair < 0 ? -1 : model.action[pair];
  if (!model.start.empty()) {
    solution.start_value =
        std::inner_product(model.start.begin(), model.start.end(), solution.values.begin(), 0.0L);
  }
  solution.iterations = monitor.iterations();
  solution.seconds = monitor.seconds();
  return solution;
}

}  // namespace

absl::Status CheckGamma(double gamma) {
  if (gamma >= 0 && gamma <= 1) return absl::OkStatus();
  return Error(kBadOption, "gamma is {}; it must be from 0 to 1", gamma);
}

absl::StatusOr<Solution> Solve(const Model& model, const SolveOptions& options, Job& job) {
  Monitor monitor(options, job);
  return Answer(model, {}, options, monitor);
}

absl::StatusOr<Solution> Evaluate(const Model& model, const Policy& policy,
                                  const SolveOptions& options, Job& job) {
  Monitor monitor(options, job);
  ASSIGN_OR_RETURN(const Array<double> weights, PairWeights(policy, model));
  return Answer(model, weights, options, monitor);
}

}  // namespace markval
