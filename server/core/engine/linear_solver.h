#ifndef MARKVAL_SERVER_CORE_ENGINE_LINEAR_SOLVER_H_
#define MARKVAL_SERVER_CORE_ENGINE_LINEAR_SOLVER_H_

#include <optional>

#include "server/core/engine/equations.h"
#include "server/core/engine/monitor.h"
#include "server/core/engine/scheduler.h"
#include "server/core/numeric/krylov.h"
#include "server/core/numeric/lu.h"
#include "server/core/numeric/multigrid.h"

namespace markval::engine {

// Equations that one process holds, solved by whichever methods the scheduler picks.
class LinearSolver final : public Equations {
 public:
  // What a matrix looks like; see ordering.h.
  struct Survey {
    bool local;
    bool separable;
    bool scattered;
    double reversibility;
    double dominance;
  };

  // What carries over from one system to the next like it.
  struct Memory {
    Scheduler scheduler{Method::kIteration};
    bool in_flow_order = false;  // The rows' own order is known to be one.
    uint64_t systems = 0;
    double upward_share = 0.5;  // The share of probability that moves to later rows.
    // From when plain iteration proved slow, renewed ever more seldom.
    std::optional<Survey> survey;
    numeric::Ordering local_order;  // For a matrix whose own numbering scatters neighbours.
    // The work of the last LU factors, if they solved their system, and otherwise infinite. A
    // failure is forgotten ever more seldom.
    std::optional<double> lu_work;
    std::optional<numeric::LuFactors::Plan> proven;  // By a trial, while it serves.
    double lost_at_last_try = 0;
    double work_at_last_hope = 0;                 // Of little fill.
    std::optional<numeric::Multigrid> multigrid;  // While that is the latest method.
    std::optional<Method> only;                   // The one method to use, for tests.
  };

  LinearSolver(bellman::Transitions transitions, double gamma, Memory& memory, Monitor& monitor);

  size_t size() const override { return transitions_.size(); }
  double product_work() const override { return transitions_.product_work(); }
  Result Solve(Array<double> b, const Goal& goal) override;
  bool Patch(const bellman::Transitions& transitions, View<int32_t> rows) override;
  bool BeExact(double work) override;
  bool BeExactAfter(double lost) override;
  bool exact() const override { return lu_.has_value(); }
  double BandWork() override;
  bool Diffuses() override;

 private:
  class Run;

  void Look();
  const numeric::LuFactors::Plan& LuPlan();
  // Factorises by a plan whose work is not known, and keeps it if that succeeds.
  bool Try(numeric::LuFactors::Plan plan);
  numeric::LuFactors::Plan HopefulPlan() const;
  void TryLittleFill();
  Scheduler::Offers Offers() const;
  // Sets up a method, in place of the one before.
  void Prepare(Method method);
  // The part of that which follows from the splitting.
  void PrepareSweeps();
  numeric::Ordering LocalOrder();
  void Eliminate(const numeric::MMatrix& matrix);
  // A BiCgStab::Preconditioned for the method that is set up.
  const double* Precondition(const double* b, double* room, double* product);
  // Sets product = (I - gamma P) x + shift.
  void Multiply(const double* x, double shift, double* product);
  void Spend(Method method, double work, int64_t steps);

  bellman::Transitions transitions_;
  const double gamma_;
  Memory& memory_;
  Monitor& monitor_;
  Job& job_;

  Method prepared_ = Method::kIteration;
  numeric::Ordering ordering_;
  std::optional<numeric::Splitting> splitting_;
  std::optional<numeric::Elimination> elimination_;
  std::optional<numeric::LuFactors::Plan> lu_plan_;
  std::optional<numeric::LuFactors> lu_;
  Array<double> scratch_;
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_LINEAR_SOLVER_H_
