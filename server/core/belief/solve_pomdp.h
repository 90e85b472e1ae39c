#ifndef MARKVAL_SERVER_CORE_BELIEF_SOLVE_POMDP_H_
#define MARKVAL_SERVER_CORE_BELIEF_SOLVE_POMDP_H_

#include <cmath>
#include <optional>

#include "server/core/belief/vectors.h"
#include "server/core/features/spec.h"
#include "server/core/solve/solve.h"

namespace markval {

// The fields mean what they do in Summary and Answer, in solve.proto.
struct PomdpSolution {
  Solution solution;  // With no columns.
  double lower_bound = -HUGE_VAL;
  double upper_bound = HUGE_VAL;
  std::optional<int32_t> action;
  Vectors vectors;
  std::optional<double> margin;  // Half the width of a simulation's interval.
  Array<double> weights;
  int32_t features = 0;
};

inline constexpr double kPomdpSeconds = 60;  // The default time limit.

// Checks the options for a POMDP, and returns the discount.
absl::StatusOr<double> PomdpDiscount(const Model& pomdp, const SolveOptions& options);

// For a solve whose result must not depend on the machine, and must serve beliefs besides the
// start.
struct PomdpEffort {
  std::vector<Belief> beliefs;
  double work = HUGE_VAL;  // About how many numbers it may read.
};

// Bounds the optimal value at the start belief, with a policy that earns the worse of the bounds.
absl::StatusOr<PomdpSolution> SolvePomdp(const Model& pomdp, SolveOptions options, Job& job,
                                         const PomdpEffort& effort = {});

// The fixed point q = GHq on the anchors of some features of beliefs.
absl::StatusOr<PomdpSolution> SolveOnBeliefs(const FeatureSource& source,
                                             const SolveOptions& options, Job& job);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_BELIEF_SOLVE_POMDP_H_
