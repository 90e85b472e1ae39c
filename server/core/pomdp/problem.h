#ifndef MARKVAL_SERVER_CORE_POMDP_PROBLEM_H_
#define MARKVAL_SERVER_CORE_POMDP_PROBLEM_H_

#include <algorithm>

#include "server/core/engine/monitor.h"
#include "server/core/pomdp/belief.h"

namespace markval::pomdp {

// A belief, with so many steps behind it where there is a horizon.
struct Point {
  Belief belief;
  int32_t stage = 0;
};

// What the two bounds of a POMDP are of. Both maximise.
struct Problem {
  // With no horizon there is one stage, which follows itself.
  int32_t stages() const { return std::max(horizon, 1); }
  bool Last(int32_t stage) const { return stage + 1 == horizon; }
  int32_t Next(int32_t stage) const { return horizon == 0 ? 0 : stage + 1; }
  // About the share of a value that one step accounts for.
  double rate() const { return std::max(1 - gamma, horizon == 0 ? 0 : 1.0 / horizon); }
  double Reward(const Belief& belief, int32_t action) const {
    return sign * ExpectedReward(pomdp, belief, action);
  }

  const Model& pomdp;
  const double gamma;
  const int32_t horizon;  // Or 0.
  const double sign;      // Turns the model's rewards into ones to maximise.
  engine::Monitor& monitor;
  const int32_t states = pomdp.dynamics.states();
  const int32_t actions = pomdp.spaces->actions.size();
  const Belief start = Belief::Of(pomdp.start);
};

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_PROBLEM_H_
