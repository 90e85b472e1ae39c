#ifndef MARKVAL_SERVER_CORE_CRITERIA_CONSTRAINED_H_
#define MARKVAL_SERVER_CORE_CRITERIA_CONSTRAINED_H_

#include <string>
#include <vector>

#include "server/core/criteria/solve.h"

namespace markval::criteria {

// The start's total of a reward, times `sign`, may be at most `bound` times that.
struct Constraint {
  std::string name;
  View<double> reward;
  double sign;
  double bound;
};

// The query's criterion is discounted, the average or a reward until a target.
struct ConstrainedQuery {
  Query query;
  std::vector<Constraint> constraints;
};

// The best policy that meets the constraints within the tolerance. The solution has its chances and
// values, and a total with a price for each constraint. Its bound also covers what the policy may
// lose, from the start. Refuses constraints that no policy meets.
absl::StatusOr<Solution> Solve(const Model& model, const ConstrainedQuery& query,
                               engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_CONSTRAINED_H_
