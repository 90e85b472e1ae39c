#ifndef MARKVAL_SERVER_CORE_BELLMAN_NESTED_OPERATOR_H_
#define MARKVAL_SERVER_CORE_BELLMAN_NESTED_OPERATOR_H_

#include "server/core/bellman/operator.h"

namespace markval::bellman {

// The operator GH on the values q of some anchors (Melo and Ribeiro 2007). An anchor pays a reward
// and leads to some points. A point is worth its best option, and an option is interpolated between
// anchors:
//   (Tq)(i) = reward(i) + gamma * sum over y of leads(i, y) * the greatest over y's options o of
//             sum over j of options(o, j) q(j).
struct NestedProblem {
  Array<double> reward;
  SparseRows leads;
  Array<uint32_t> first_option = {0};  // For each point, and one past the last.
  SparseRows options;
};

// Its choice is an option for each point, or -1 for one that has none and is worth 0.
class NestedOperator final : public Operator {
 public:
  NestedOperator(const NestedProblem& problem, Job& job);

  size_t size() const override { return problem_.reward.size(); }
  bool leaks() const override { return true; }
  bool chooses() const override { return true; }
  double work() const override;
  Residual Apply(double gamma, View<double> v, std::span<double> out, double slack) override;
  const Array<int32_t>& choice() const override { return choice_; }
  Transitions Linearize() override;

 private:
  // out = leads times the points' values.
  numeric::Change Lead(double* out, Transitions::Finish finish);

  const NestedProblem& problem_;
  Job& job_;
  double relative_rounding_;
  Array<double> option_values_;
  Array<double> point_values_;
  Array<int32_t> choice_;
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_NESTED_OPERATOR_H_
