#ifndef MARKVAL_SERVER_CORE_CRITERIA_SOLUTION_H_
#define MARKVAL_SERVER_CORE_CRITERIA_SOLUTION_H_

#include <optional>
#include <vector>

#include "server/core/base/array.h"
#include "server/core/engine/monitor.h"
#include "server/core/model/outcomes.h"

namespace markval::criteria {

// The fields of these three mean what they do in solve.proto.
struct Total {
  std::string name;
  double value;
  double error_bound;
  std::optional<double> price;
};
struct Quantile {
  double level;
  double value;
  std::pair<double, double> interval;
  double tail_mean;
  std::pair<double, double> tail_interval;
};
struct PolicyRules {
  std::vector<std::string> lines;
  double share = 0;
  double loss = 0;
  double error_bound = 0;
};

// The fields mean what they do in Answer, Summary and AnswerColumns, in solve.proto. Below Solve,
// the policy is of pairs and not of actions.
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
  Array<double> chances;
  Array<Transition> adversary;
  std::optional<std::pair<double, double>> interval;
  Array<double> deviation;
  std::vector<Total> totals;
  std::vector<NamedReward> gradient;
  std::vector<Quantile> quantiles;
  std::optional<PolicyRules> rules;
  std::vector<std::string> notes;

  // The gain or else the value of the start, and a bound on its error.
  std::optional<double> headline() const { return gains.empty() ? start_value : gain; }
  double headline_error() const { return start_error_bound.value_or(error_bound); }
  void KeepFirstStage(const Model& model) {
    const auto cut = [](auto& column, size_t size) {
      column.resize(std::min(column.size(), size));
    };
    cut(values, model.dynamics.states());
    cut(policy, model.dynamics.states());
    cut(chances, model.action.size());
  }
  // Takes on the stop reason of a part that fell short.
  void Inherit(const Solution& part) {
    if (stop_reason == engine::StopReason::kConverged) stop_reason = part.stop_reason;
  }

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
