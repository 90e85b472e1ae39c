#ifndef MARKVAL_SERVER_CORE_CRITERIA_SOLUTION_H_
#define MARKVAL_SERVER_CORE_CRITERIA_SOLUTION_H_

#include <optional>
#include <vector>

#include "server/core/base/array.h"
#include "server/core/engine/monitor.h"

namespace markval::criteria {

// The fields mean what they do in Summary and AnswerColumns, in solve.proto. Below Solve, the
// policy is of pairs and not of actions.
struct Solution {
  Array<double> values;
  Array<int32_t> policy;
  Array<double> q;
  Array<double> occupancy;
  Array<double> gains;
  engine::StopReason stop_reason = engine::StopReason::kConverged;
  double error_bound = 0;
  double tolerance = 0;
  std::optional<double> start_value;
  std::optional<double> start_error_bound;
  std::optional<std::pair<double, double>> start_range;
  std::optional<double> gain;
  std::optional<double> occupancy_error;
  std::vector<engine::Phase> phases;
  int64_t iterations = 0;
  double seconds = 0;
  Array<double> errors;  // A bound for each value, where the criterion proves them apart.

  // Sets the stop reason: converged exactly if the bound is within the tolerance.
  void Conclude(const engine::Monitor& monitor, engine::StopReason otherwise) {
    stop_reason = error_bound <= tolerance ? engine::StopReason::kConverged
                  : monitor.OutOfTime()    ? engine::StopReason::kTimeLimit
                                           : otherwise;
  }
  void TakeCounts(const engine::Monitor& monitor) {
    phases = monitor.phases();
    iterations = monitor.iterations();
    seconds = monitor.seconds();
  }
};

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_SOLUTION_H_
