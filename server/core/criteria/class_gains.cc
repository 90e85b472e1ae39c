#include "server/core/criteria/class_gains.h"

#include <algorithm>
#include <utility>

#include "server/core/engine/ranks.h"
#include "server/core/engine/relaxation.h"

namespace markval::criteria {

ClassGains FindClassGains(const bellman::Problem& problem, const bellman::Components& classes,
                          const GainGoal& goal, engine::Monitor& monitor) {
  const int32_t states = problem.dynamics.states();
  engine::Relaxation relaxation(problem, monitor);
  if (!goal.start.empty()) relaxation.StartFrom({goal.start.begin(), goal.start.end()});
  Array<double>& bias = relaxation.values();
  ClassGains found{std::vector<bellman::Residual>(classes.count), Array<int32_t>(states)};
  Flags settled(classes.count, 0);
  for (;;) {
    const double rounding = relaxation.Measure(goal.slack).rounding;
    std::vector<numeric::Change> now(classes.count);
    for (int32_t s = 0; s < states; ++s) {
      const int32_t c = classes.of[s];
      now[c] = now[c] + numeric::Change{relaxation.Excess(s), relaxation.Excess(s)};
      if (!settled[c]) found.policy[s] = relaxation.choice()[s];
    }
    for (numeric::Change& own : now) own = Join(own, monitor);
    const double aim = std::max(goal.radius, rounding);
    double miss = 0;
    for (int32_t c = 0; c < classes.count; ++c) {
      if (settled[c]) continue;
      found.gains[c] = {now[c], rounding};
      const double radius = now[c].Radius(/*from_zero=*/false);
      settled[c] = radius <= aim ||
                   (goal.sign_will_do && (now[c].low > rounding || now[c].high < -rounding));
      if (!settled[c]) miss = std::max(miss, radius);
    }
    if (!goal.sign_will_do) monitor.Proved(std::max(miss, aim) + rounding, monitor.Tolerance(0, 0));
    const auto offset = [&](int32_t s) { return -now[classes.of[s]].middle(); };
    if (miss == 0 || !relaxation.Step(offset, miss, aim)) break;

    // Each class's first state is kept at 0, so that rounding stays small.
    std::vector<double> level(classes.count);
    for (int32_t s = states; s-- > 0;) level[classes.of[s]] = bias[s];
    for (double& own : level) own = FromFirst(own, monitor);
    for (int32_t s = 0; s < states; ++s) bias[s] -= level[classes.of[s]];
  }
  found.bias = std::move(bias);
  return found;
}

}  // namespace markval::criteria
