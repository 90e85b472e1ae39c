#ifndef MARKVAL_SERVER_CORE_ENGINE_EQUATIONS_H_
#define MARKVAL_SERVER_CORE_ENGINE_EQUATIONS_H_

#include <cmath>

#include "server/core/bellman/transitions.h"

namespace markval::engine {

// A policy's equations (I - gamma P) x = b, and the methods that solve them. The size of a residual
// is its largest magnitude or, for a stochastic P, half its span.
class Equations {
 public:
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

  virtual ~Equations() = default;

  // The entries of b and x that this process holds, and those of all processes.
  virtual size_t size() const = 0;
  virtual size_t unknowns() const { return size(); }
  virtual double product_work() const = 0;

  // Returns the best x so far if time runs out.
  virtual Result Solve(Array<double> b, const Goal& goal) = 0;

  // The rest need the whole matrix in one place, and otherwise do nothing.

  // Goes on to a matrix that differs from this one only in some `rows`, and keeps what is set up.
  // Returns false, and is then of no use, if that would save nothing.
  virtual bool Patch(const bellman::Transitions& /*transitions*/, View<int32_t> /*rows*/) {
    return false;
  }

  // Has this system and the next solved by LU factors, if those of this one take no more than
  // `work`. Returns whether they do.
  virtual bool BeExact(double /*work*/) { return false; }
  // The same, for a share of the work that has been `lost` with no progress. It tries ever more
  // seldom.
  virtual bool BeExactAfter(double /*lost*/) { return false; }
  // Whether the last system was solved so.
  virtual bool exact() const { return false; }
  // What that is expected to cost, in the rows' own order.
  virtual double BandWork() { return HUGE_VAL; }

  // Whether the matrix is more like a diffusion than a flow.
  virtual bool Diffuses() { return false; }
};

}  // namespace markval::engine

#endif  // MARKVAL_SERVER_CORE_ENGINE_EQUATIONS_H_
