#ifndef MARKVAL_SERVER_CORE_LEARN_OPTIONS_H_
#define MARKVAL_SERVER_CORE_LEARN_OPTIONS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "server/core/features/spec.h"
#include "server/core/learn/range.h"
#include "server/core/model/policy.h"

namespace markval::learn {

// The fields mean what they do in SessionSpec, in session.proto.
struct LearnerOptions {
  std::string method;
  double gamma = 0;
  features::FeatureSource features;
  double lambda = 0;
  bool replacing_traces = false;
  bool every_visit = false;
  bool semi_gradient = false;
  std::optional<double> step_size;
  double step_decay = 0;
  std::optional<double> epsilon;
  std::optional<double> temperature;
  double exploration_decay = 0;
  bool minimize = false;
  bool sampled_rewards = false;
  std::optional<double> caution;
  // False only in a policy that was stored before sessions on beliefs planned with their model.
  bool plans = true;
  std::optional<Range> reward_range;
  std::optional<Range> return_range;
  std::shared_ptr<const Array<double>> initial_weights;
  std::shared_ptr<const Policy> policy;  // To evaluate, or null.

  // What turns a value into something to maximise.
  double sign() const { return minimize ? -1 : 1; }
  // The values that the declared ranges allow.
  Range Possible() const {
    const Range range = reward_range ? ReturnsOf(*reward_range, gamma) : Range::Unbounded();
    return return_range ? return_range->Clamp(range) : range;
  }
  // What a step is taken to be able to pay: each end as declared, or else as `seen`.
  Range AssumedRewards(Range seen) const {
    const Range declared = reward_range.value_or(seen);
    return {std::isinf(declared.low) ? seen.low : declared.low,
            std::isinf(declared.high) ? seen.high : declared.high};
  }
  // The step that the user set, for transition number `count`.
  double Step(int64_t count) const {
    return *step_size / (1 + step_decay * static_cast<double>(count));
  }
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_OPTIONS_H_
