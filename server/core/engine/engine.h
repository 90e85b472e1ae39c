#ifndef MARKVAL_SERVER_CORE_ENGINE_ENGINE_H_
#define MARKVAL_SERVER_CORE_ENGINE_ENGINE_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "server/core/bellman/operator.h"
#include "server/core/engine/linear_solver.h"
#include "server/core/engine/order.h"

namespace markval::engine {

// Finds the fixed point of a discounted Bellman operator, which every criterion but the finite
// horizon reduces to. It proves nothing: only the last backup, which it returns, is evidence.
//
// Its usual step evaluates the greedy policy roughly, within a budget of work. The budget starts
// small, which makes this modified policy iteration, and grows only while the evaluation is what
// holds the residual up. The Scheduler decides how it is spent. Where the forecast is long, the
// engine also tries solving by components, and ordered sweeps.
//
// It remembers what worked, for the next problem on the same dynamics.
class Engine {
 public:
  struct Result {
    Array<double> backed_up;  // Tv. The operator's choice is greedy for v.
    bellman::Residual residual;
    StopReason stop_reason;
  };
  // The radius of the residual that would be enough, given the latest one; 0 if none would.
  using Target = absl::FunctionRef<double(const bellman::Residual&)>;

  struct Options {
    bool connected = false;    // The states are known to be strongly connected.
    bool breaks_ties = false;  // The last policy is to take the first of the pairs that nearly tie.
    // Plain sweeps have been tried, in an order that suits them, and were too slow.
    bool swept = false;
  };

  Engine(Monitor& monitor, Options options);

  // Starts from `v`, or from nothing if it is empty.
  Result Run(bellman::Operator& bellman, double gamma, Array<double> v, Target target);

 private:
  class Search;

  Monitor& monitor_;
  const Options options_;
  LinearSolver::Memory memory_;
  double budget_ = 0;  // The work that a policy gets.
  std::optional<Order> order_;
  // The limit of the last search for components. Nothing once no search can succeed.
  std::optional<size_t> largest_component_;
  bool components_won_ = false;
  bool sweeps_lost_ = false;
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_ENGINE_H_
