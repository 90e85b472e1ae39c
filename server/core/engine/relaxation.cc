#include "server/core/engine/relaxation.h"

#include <algorithm>
#include <utility>

#include "server/core/engine/ranks.h"

namespace markval::engine {
namespace {

// A smaller epsilon gains more in a step, but makes the step harder and its rounding larger.
constexpr double kFirstEpsilon = 0x1p-20;
constexpr double kEpsilonAfterSweeps = 0x1p-40;
constexpr double kLeastEpsilon = 0x1p-44;

}  // namespace

Relaxation::Relaxation(const bellman::Problem& problem, Monitor& monitor, bool swept)
    : problem_(problem),
      monitor_(monitor),
      bellman_(OperatorOf(problem, monitor)),
      engine_(monitor, {.swept = swept}),
      v_(problem.dynamics.states(), 0),
      backed_up_(v_.size()),
      epsilon_(swept ? kEpsilonAfterSweeps : kFirstEpsilon) {}

bellman::Residual Relaxation::Measure(double slack) {
  monitor_.Spend(Method::kBackup, bellman_->work());
  return bellman_->Apply(1, v_, backed_up_, slack);
}

void Relaxation::Restart() {
  last_miss_ = HUGE_VAL;
  setbacks_ = 0;
}

bool Relaxation::Step(absl::FunctionRef<double(int32_t)> offset, double miss, double goal) {
  if (!(miss < last_miss_ / 2) && epsilon_ == kLeastEpsilon) ++setbacks_;
  if (!(miss < last_miss_ / 100)) epsilon_ = std::max(epsilon_ / 64, kLeastEpsilon);
  last_miss_ = std::min(last_miss_, miss);
  if (setbacks_ > 3 || monitor_.OutOfTime()) return false;

  // With gamma = 1 / (1 + epsilon) and v = gamma x, the step is
  //   x = offset + epsilon v + T(gamma x).
  const Dynamics& dynamics = problem_.dynamics;
  const double gamma = 1 - epsilon_;
  Array<double> reward(dynamics.pair_count());
  Array<double> x(v_.size());
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    monitor_.job().PollAt(state);
    x[state] = v_[state] / gamma;
    const double bonus = offset(state) + epsilon_ * x[state];
    for (const uint32_t pair : dynamics.pairs(state)) reward[pair] = problem_.reward[pair] + bonus;
  }
  if (std::exchange(cold_, false)) x.clear();
  const double target = std::max(goal / 2, exact_ ? 0 : 16 * epsilon_ * miss);
  const std::unique_ptr<bellman::Operator> step = OperatorOf({dynamics, reward}, monitor_);
  const auto aim = [&](const bellman::Residual& /*residual*/) { return target; };
  v_ = engine_.Run(*step, gamma, std::move(x), aim).backed_up;
  for (double& value : v_) value *= gamma;
  return true;
}

}  // namespace markval::engine
