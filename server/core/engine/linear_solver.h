#ifndef MARKVAL_SERVER_CORE_ENGINE_LINEAR_SOLVER_H_
#define MARKVAL_SERVER_CORE_ENGINE_LINEAR_SOLVER_H_

#include <optional>

#include "server/core/bellman/transitions.h"
#include "server/core/engine/monitor.h"
#include "server/core/engine/scheduler.h"
#include "server/core/numeric/krylov.h"
#include "server/core/numeric/lu.h"
#include "server/core/numeric/multigrid.h"

namespace markval::engine {

// Solves (I - gamma P) x = b, by whichever methods the scheduler picks. The size of a residual is
// its largest magnitude or, for a stochastic P, half its span.
class LinearSolver {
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
    std::optional<numeric::LuFactors::Plan> dissected;  // From BeExact, while it serves.
    double lost_at_last_try = 0;
    std::optional<numeric::Multigrid> multigrid;  // While that is the latest method.
    std::optional<Method> only;                   // The one method to use, for tests.
  };

  struct Goal {
    double size;              // Of the residual.
    double last_size = size;  // That the systems after this one will have to reach.
    bool more_systems = false;
    double budget = HUGE_VAL;  // Of work.
    double overhead = 0;       // The work of moving on to the next system.
  };

  struct Result {
    Array<double> x;
    double size;   // About that of its residual.
    bool reached;  // The goal.
    bool gave_up;  // No method was gaining.
  };

  LinearSolver(bellman::Transitions transitions, double gamma, Memory& memory, Monitor& monitor);

  size_t size() const { return transitions_.size(); }
  double product_work() const { return transitions_.product_work(); }

  // Goes on to a matrix that differs from this one only in some `rows`, and keeps what is set up.
  // Returns false, and is then of no use, if that would save nothing.
  bool Patch(const bellman::Transitions& transitions, View<int32_t> rows);

  // Has this system and the next solved by LU factors, if those of this one take no more than
  // `work`. Returns whether they do.
  bool BeExact(double work);
  // The same, for a share of the work that has been `lost` with no progress. It tries ever more
  // seldom.
  bool BeExactAfter(double lost);
  // Whether the last system was solved so.
  bool exact() const { return lu_.has_value(); }
  // What that is expected to cost, in the rows' own order.
  double BandWork();

  // Whether the matrix is more like a diffusion than a flow.
  bool Diffuses();

  // Returns the best x so far if time runs out.
  Result Solve(Array<double> b, const Goal& goal);

 private:
  class Run;

  void Look();
  const numeric::LuFactors::Plan& LuPlan();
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
