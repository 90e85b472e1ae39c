#include "server/core/engine/plain_sweeps.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/engine/tuning.h"

namespace markval::engine {

double SweepWork(const bellman::Problem& problem) {
  constexpr double kWorkOfATransition = 6;
  return kWorkOfATransition * static_cast<double>(problem.dynamics.transitions);
}

Swept SweepOnce(const bellman::Problem& problem, double gamma, Array<double>& values,
                Monitor& monitor, bool falling) {
  Job& job = monitor.job();
  double* const v = values.data();
  const Dynamics& dynamics = problem.dynamics;
  Swept swept;
  for (int32_t i = 0; i < dynamics.states(); ++i) {
    job.PollAt(i + 1);
    const int32_t state = falling ? dynamics.states() - 1 - i : i;
    double best = dynamics.terminal(state) ? 0 : -HUGE_VAL;
    for (const uint32_t pair : dynamics.pairs(state))
      best =
          std::max(best, problem.reward[pair] + gamma * dynamics.rows.Times(dynamics.row(pair), v));
    swept = {std::max(swept.moved, std::abs(best - std::exchange(v[state], best))),
             std::max(swept.magnitude, std::abs(best))};
  }
  monitor.Spend(Method::kPlainSweeps, SweepWork(problem));
  return swept;
}

bool SweepInPlace(const bellman::Problem& problem, double goal, double limit, Array<double>& v,
                  Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  bool reached = false;
  monitor.Interruptibly([&] {
    double earlier = HUGE_VAL;
    for (int sweeps = 1;; ++sweeps) {
      const auto [moved, magnitude] = SweepOnce(problem, 1, v, monitor);
      const double aim = std::max(goal, numeric::RelativeRounding(dynamics.terms) * magnitude / 2);
      reached = moved <= aim;
      if (reached || !(magnitude <= limit)) return;
      if (sweeps % Tuning::kSweepsToAForecast != 0) continue;
      const double gain =
          std::log(std::exchange(earlier, moved) / moved) / Tuning::kSweepsToAForecast;
      if (!(std::log(moved / aim) < gain * Tuning::kMostPlainSweeps)) return;
    }
  });
  return reached;
}

}  // namespace markval::engine
