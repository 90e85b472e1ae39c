#ifndef MARKVAL_SERVER_CORE_POMDP_SOLVE_POMDP_H_
#define MARKVAL_SERVER_CORE_POMDP_SOLVE_POMDP_H_

#include <cmath>
#include <optional>

#include "server/core/criteria/solve.h"
#include "server/core/features/spec.h"
#include "server/core/pomdp/vectors.h"

namespace markval::pomdp {

// The fields mean what they do in Summary and Answer, in solve.proto.
struct PomdpSolution {
  criteria::Solution solution;  // With no columns.
  double lower_bound = -HUGE_VAL;
  double upper_bound = HUGE_VAL;
  std::optional<int32_t> action;
  Vectors vectors;
  std::optional<double> margin;  // Half the width of a simulation's interval.
  Array<double> weights;
  int32_t features = 0;
};

// The fields of these mean what they do in Question, in solve.proto.
struct BoundsQuery {
  double gamma;
  std::optional<int32_t> horizon;
  bool minimize = false;
  // For a solve whose result must not depend on the machine, and must serve beliefs besides the
  // start.
  std::vector<Belief> beliefs;
  double work = HUGE_VAL;  // About how many numbers it may read.
};
struct AnchorQuery {
  features::FeatureSource features;
  double gamma;
  bool minimize = false;
};
struct SimulationQuery {
  const Policy* policy;
  double gamma;
  std::optional<int32_t> horizon;
  int32_t episodes = 0;
  uint64_t seed = 0;
};

// Bounds the optimal value at the start belief, with a policy that earns the worse of the bounds.
absl::StatusOr<PomdpSolution> Solve(const Model& pomdp, const BoundsQuery& query,
                                    engine::Monitor& monitor);

// The fixed point q = GHq on the anchors of some features of beliefs.
absl::StatusOr<PomdpSolution> Solve(const Model& pomdp, const AnchorQuery& query,
                                    engine::Monitor& monitor);

// The mean discounted return of so many episodes, or with 0 of as many as the tolerance needs.
absl::StatusOr<PomdpSolution> Solve(const Model& pomdp, const SimulationQuery& query,
                                    engine::Monitor& monitor);

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_SOLVE_POMDP_H_
