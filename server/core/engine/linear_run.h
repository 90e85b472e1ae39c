#ifndef MARKVAL_SERVER_CORE_ENGINE_LINEAR_RUN_H_
#define MARKVAL_SERVER_CORE_ENGINE_LINEAR_RUN_H_

#include "server/core/engine/equations.h"
#include "server/core/engine/monitor.h"
#include "server/core/engine/scheduler.h"

namespace markval::engine {

// The work of a Krylov step on its vectors, for each unknown.
inline constexpr double kVectorWork = 4;

// An offer whose hope counts for the usual share of a trial.
Scheduler::Offer UsualOffer(double setup, bool ready, double step, double hope, int trial);
// The offers of plain iteration and of a Krylov method with no preconditioner, for `n` unknowns and
// the work of a `product`. The other methods are not on offer. If there are `many_slow` errors, the
// Krylov method gains little.
Scheduler::Offers PlainOffers(const Scheduler& scheduler, double gamma, double n, double product,
                              bool many_slow, Method prepared);

// One call of Equations::Solve: when to stop, what each step has gained, and plain iteration. A
// subclass has the other methods.
class LinearRun {
 public:
  virtual ~LinearRun() = default;

  Equations::Result Solve() &&;

 protected:
  struct System {
    double gamma;
    bool stochastic;
    size_t unknowns;
    Scheduler::Offers offers;
  };

  LinearRun(const System& system, Array<double> b, const Equations::Goal& goal,
            Scheduler& scheduler, Monitor& monitor);

  // Runs the method whose turn it is, and leaves the residual measured unless it is Done.
  virtual void TakeTurn() = 0;
  // As Transitions::Multiply, for this process's rows.
  virtual numeric::Change Multiply(const double* x, double* out,
                                   bellman::Transitions::Finish finish) = 0;
  // Counts a step that took a measure of the residual from `before` to `after`, and says whether
  // the method should take another.
  virtual bool Continue(Method method, double before, double after) = 0;

  double Target() const;
  bool Done() const;
  Scheduler::Task Task() const;
  // The part of Continue that tells the scheduler. REQUIRES: the step's work has been spent.
  void Record(Method method, double before, double after);

  void Measure();
  // For a stochastic P, the part of the residual that all entries share comes from a constant error
  // in x. Removes that, and updates a copy of the residual if there is one.
  void RemoveConstant(Array<double>* residual);
  void Iterate();

  // NOLINTBEGIN(readability-identifier-naming)
  Scheduler& scheduler_;
  Monitor& monitor_;
  Job& job_;
  const Equations::Goal goal_;
  const double gamma_;
  const bool from_zero_;
  const Array<double> b_;
  Array<double> x_;
  Array<double> residual_;  // Of x, between methods.
  Scheduler::Offers offers_;
  numeric::Change spread_;  // Its extremes.
  double size_;
  double gained_ = 0;  // Digits.
  const double began_ = monitor_.work();
  double marked_ = began_;  // The work as of the size's last halving.
                            // NOLINTEND(readability-identifier-naming)

 private:
  bool OverBudget() const;
  bool Fruitless() const;
  bool Reached() const;
  bool WorthPolishing() const;

  const double unknowns_;
  double wanted_;       // Digits.
  double stepped_ = 0;  // The work of all steps, and of setting up the latest method.
  double setup_ = 0;
  double floor_ = 0;  // What rounding leaves of the size.
  double mark_;       // The size as of its last halving.
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_LINEAR_RUN_H_
