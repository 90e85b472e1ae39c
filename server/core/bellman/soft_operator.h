#ifndef MARKVAL_SERVER_CORE_BELLMAN_SOFT_OPERATOR_H_
#define MARKVAL_SERVER_CORE_BELLMAN_SOFT_OPERATOR_H_

#include "server/core/bellman/operator.h"

namespace markval::bellman {

// Logit choice: (Tv)(s) = t log(sum over a of exp(Q(s, a) / t)), for a temperature t. That is the
// greatest, over random policies, of the mean Q plus t times the entropy, and the greatest is at
// chances in proportion to exp(Q / t). So an evaluation of that policy is a step of Newton's
// method. Its choice is each state's likeliest pair. It takes shifts. REQUIRES: a control problem.
class SoftOperator final : public Operator {
 public:
  SoftOperator(const Problem& problem, double temperature, Job& job);

  size_t size() const override { return problem_.dynamics.states(); }
  bool leaks() const override { return problem_.dynamics.leaks; }
  bool chooses() const override { return most_pairs_ > 1; }
  double work() const override;
  Residual Apply(double gamma, View<double> v, std::span<double> out, double slack) override;
  const Array<int32_t>& choice() const override { return choice_; }
  Transitions Linearize() override;
  uint64_t revision() const override { return revision_; }
  int32_t terms() const override { return problem_.dynamics.terms; }

  // Of each pair, as of the last Apply.
  const Array<double>& chances() const { return chances_; }

 private:
  const Problem problem_;
  const double temperature_;
  Job& job_;
  double most_pairs_ = 1;
  Array<int32_t> choice_;
  Array<double> chances_;
  uint64_t revision_ = 0;
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_SOFT_OPERATOR_H_
