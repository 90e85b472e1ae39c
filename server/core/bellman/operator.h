#ifndef MARKVAL_SERVER_CORE_BELLMAN_OPERATOR_H_
#define MARKVAL_SERVER_CORE_BELLMAN_OPERATOR_H_

#include <cstdint>

#include "server/core/bellman/problem.h"
#include "server/core/bellman/transitions.h"

namespace markval::bellman {

// What one backup shows about v. In exact arithmetic, and with rows and weights that sum to exactly
// 1, every entry of Tv - v lies in [low - rounding, high + rounding], and the computed Tv is within
// `rounding` of the true one. `magnitude` is the largest in v and Tv.
struct Residual : numeric::Change {
  double rounding = 0;
};

// A Bellman operator T, behind whole-vector calls: Tv is the greatest, over some policies, of
// r + gamma P v, where the magnitudes in each row of P sum to at most 1. Every error bound rests on
// one application of it.
class Operator {
 public:
  virtual ~Operator() = default;

  virtual size_t size() const = 0;
  // False only if every P has rows that sum to 1, and no negative entry.
  virtual bool leaks() const = 0;
  // Whether there is more than one policy.
  virtual bool chooses() const = 0;
  // The work of one Apply.
  virtual double work() const = 0;

  // Sets `out` to Tv, where an empty `v` is zero. It records the greedy policy, which takes the
  // first choice whose value is within `slack` of the best.
  virtual Residual Apply(double gamma, View<double> v, std::span<double> out, double slack) = 0;
  // That policy, in the operator's own terms.
  virtual const Array<int32_t>& choice() const = 0;
  // Its P. This may refer to the operator, and lasts until the next call, which may be quicker if
  // the last result still exists.
  virtual Transitions Linearize() = 0;

  // Changes whenever P may have changed and the choice has not.
  virtual uint64_t revision() const { return 0; }
  // As in Dynamics. It is asked only if the operator does not leak.
  virtual int32_t terms() const { return problem()->dynamics.terms; }

  // The least and greatest reward of a step, which is 0 once the episode has ended. It is asked
  // only if there is no `problem`.
  virtual numeric::Change reward_range() const { return {-HUGE_VAL, HUGE_VAL}; }

  // The finite problem whose operator this is, if any, for the methods that go state by state.
  virtual const Problem* problem() const { return nullptr; }
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_OPERATOR_H_
