#ifndef MARKVAL_SERVER_CORE_CRITERIA_SPREAD_H_
#define MARKVAL_SERVER_CORE_CRITERIA_SPREAD_H_

#include <vector>

#include "server/core/criteria/solve.h"

// How the return of one episode varies around the value.
namespace markval::criteria {

// The fields mean what they do in Question, in solve.proto.
struct SpreadOptions {
  std::vector<double> quantiles;
  int32_t episodes = 0;
  uint64_t seed = 0;
};

// Sets the solution's deviations and quantiles. REQUIRES: the query has a plan, and its criterion
// is discounted, a reward until a target, or a horizon in discrete time.
absl::Status AddSpread(const Model& model, const Query& query, const SpreadOptions& options,
                       Solution& solution, engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_SPREAD_H_
