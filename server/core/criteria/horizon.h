#ifndef MARKVAL_SERVER_CORE_CRITERIA_HORIZON_H_
#define MARKVAL_SERVER_CORE_CRITERIA_HORIZON_H_

#include "absl/functional/function_ref.h"
#include "server/core/bellman/operator.h"
#include "server/core/criteria/solution.h"

namespace markval::criteria {

// So many steps, or so much time.
struct Span {
  double length;
  double gamma = 1;  // For a step, or for a unit of time.
  // Asks for the values at each whole time, first stage first. REQUIRES: a whole length.
  bool stages = false;
  double rate = 0;  // As Model::uniform_rate. Rewards are for a step of the uniformised chain.
  // If not empty, the values' mean over this is to be accurate relative to its size.
  View<double> start;
};

// The values at the start of a span. `next` comes in with the terminal values and, in discrete
// time, goes out with those of the second stage. It takes shifts.
Solution SolveHorizon(const bellman::Problem& problem, const Span& span, Array<double>& next,
                      engine::Monitor& monitor);

// The steps of a backward induction, which are taken from the last to the first.
struct Induction {
  absl::FunctionRef<bellman::Operator&(int32_t stage)> operator_at;
  // Is shown each stage's values once they are found, and may change them.
  absl::FunctionRef<void(int32_t stage, std::span<double> values)> after;
  bool control;
  // If every stage is alike, the range of their rewards.
  std::optional<numeric::Change> rewards;
};

// The same as SolveHorizon, in discrete time.
Solution Induce(const Induction& steps, const Span& span, Array<double>& next,
                engine::Monitor& monitor);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_HORIZON_H_
