#include "server/core/approximate/approximate.h"

#include <cmath>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"

namespace markval::approximate {

absl::StatusOr<std::shared_ptr<const features::Features>> FeaturesOf(
    const Model& model, const features::FeatureSource& source) {
  ASSIGN_OR_RETURN(const features::Representation made,
                   features::MakeRepresentation(source, *model.spaces));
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
      "the solve", criteria::SolveBytes(model.dynamics) +
                       std::min(equations, 0.25 * static_cast<double>(limits().memory))));
  return made.features;
}

double Distance(View<double> found, View<double> exact) {
  double distance = 0;
  for (size_t i = 0; i < exact.size(); ++i)
    distance = std::max(distance, std::abs(found[i] - exact[i]));
  return distance;
}

void Measure(const Model& model, double distance, criteria::Solution& solution) {
  solution.error_bound += distance * (1 + 1e-15);
  solution.start_value = criteria::StartValue(model.start, solution.values);
  if (solution.start_error_bound) solution.start_error_bound = solution.error_bound;
}

}  // namespace markval::approximate
