#ifndef MARKVAL_SERVER_CORE_BELLMAN_FINITE_OPERATOR_H_
#define MARKVAL_SERVER_CORE_BELLMAN_FINITE_OPERATOR_H_

#include <memory>
#include <optional>

#include "server/core/bellman/operator.h"
#include "server/core/bellman/screen.h"

namespace markval::bellman {

// (Tv)(s) = the greatest or mean over a of r(s, a) + gamma * sum over y of P(y | s, a) v(y). Its
// choice is a pair for each state, or -1 in a terminal one, and is empty for a given policy. It
// takes shifts. It also takes ghosts: v then has an entry for each column, and the residual is that
// of its own states.
class FiniteOperator final : public Operator {
 public:
  FiniteOperator(const Problem& problem, Job& job);

  size_t size() const override { return dynamics_.states(); }
  bool leaks() const override { return dynamics_.leaks; }
  bool chooses() const override { return chooses_; }
  double work() const override;
  Residual Apply(double gamma, View<double> v, std::span<double> out, double slack) override;
  const Array<int32_t>& choice() const override { return choice_; }
  Transitions Linearize() override;
  const Problem* problem() const override { return &problem_; }

  // The rounding of a backup is the first of these times the magnitude of the values, plus the
  // second.
  double relative_rounding() const { return relative_rounding_; }
  double least_rounding() const {
    return relative_rounding_ * largest_mean_reward_ + problem_.reward_error;
  }

 private:
  // Prepares for a policy, and returns the most pairs of a state.
  double AverageRewards();
  void JoinRows();
  // The products with v of the rows of some states' pairs, in a buffer that lasts until this
  // thread's next call. A null `v` is zero. REQUIRES: MultiplySharedRows.
  numeric::Pairs Futures(double gamma, const double* v, size_t begin, size_t end) const;
  void MultiplySharedRows(const double* v);
  // out = P v, for a given policy.
  numeric::Change Mean(const double* v, double* out, Transitions::Finish finish);
  size_t Grain() const;
  // Brings `rows` from `linearized_` to the choice, unless a row would change its length.
  bool Patch(SparseRows& rows);

  const Problem problem_;
  const Dynamics& dynamics_;
  Job& job_;
  bool chooses_ = false;
  double relative_rounding_;
  Array<double> mean_reward_;
  double largest_mean_reward_ = 0;  // Of their magnitudes.
  bool uniform_ = false;
  bool scattered_ = false;
  double share_ = 0;      // Of each pair under a uniform policy, if all states have as many.
  bool joined_ = false;   // A state's rows, where adjacent, are multiplied as one.
  Array<double> future_;  // The product of each row with v, where enough of them are shared.
  // For each chunk of states whose rows are joined, where those begin and end. Else it is empty.
  std::vector<Array<uint32_t>> joined_rows_;
  Array<int32_t> choice_;
  std::optional<Screen> screen_;
  // From the last Linearize, with the choice that they are of.
  std::weak_ptr<SparseRows> policy_rows_;
  Array<int32_t> linearized_;
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_FINITE_OPERATOR_H_
