#ifndef MARKVAL_SERVER_CORE_ENGINE_RELAXATION_H_
#define MARKVAL_SERVER_CORE_ENGINE_RELAXATION_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "server/core/bellman/finite_operator.h"
#include "server/core/engine/engine.h"

namespace markval::engine {

// Solves an undiscounted equation Tv + offset = v by implicit steps, each of which finds the v with
//   Tv + offset - v = epsilon (v - the v before).
// That is a discounted problem, so it has one answer whatever cycles, periods or classes a policy
// has, and the engine solves it. A step with a small epsilon does the work of 1 / epsilon backups.
class Relaxation {
 public:
  // `swept` is as in Engine::Options. Such a problem starts near its answer, and takes longer
  // steps.
  Relaxation(const bellman::Problem& problem, Monitor& monitor, bool swept = false);

  // Starts from these values, and not from zero.
  void StartFrom(Array<double> v) {
    v_ = std::move(v);
    cold_ = false;
  }
  // They may be changed between steps.
  Array<double>& values() { return v_; }

  // Backs up the values, with `slack` as in Operator::Apply.
  bellman::Residual Measure(double slack);
  // As of the last Measure.
  double Excess(int32_t state) const { return backed_up_[state] - v_[state]; }
  const Array<int32_t>& choice() const { return bellman_->choice(); }

  // Takes a step, from where the equation is missed by `miss`, towards missing it by `goal`.
  // Returns false instead if time is up, or if steps have stopped gaining.
  bool Step(absl::FunctionRef<double(int32_t state)> offset, double miss, double goal);
  // Steps are at first solved only roughly, since the next will mend their errors. That fails where
  // a policy can take about 1 / epsilon steps or more. This has each solved to the goal.
  void BeExact() { exact_ = true; }
  // Says that the equation has changed, so that a larger miss is no setback.
  void Restart();

 private:
  const bellman::Problem problem_;
  Monitor& monitor_;
  const std::unique_ptr<bellman::Operator> bellman_;
  Engine engine_;
  Array<double> v_;
  Array<double> backed_up_;
  double epsilon_;
  double last_miss_ = HUGE_VAL;
  int setbacks_ = 0;
  bool cold_ = true;
  bool exact_ = false;
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_RELAXATION_H_
