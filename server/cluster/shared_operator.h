#ifndef MARKVAL_SERVER_CLUSTER_SHARED_OPERATOR_H_
#define MARKVAL_SERVER_CLUSTER_SHARED_OPERATOR_H_

#include "server/cluster/team.h"
#include "server/core/bellman/finite_operator.h"

namespace markval::cluster {

// A FiniteOperator whose states are shared among a team. Each rank backs up its own, after one
// exchange.
class SharedOperator final : public bellman::Operator {
 public:
  SharedOperator(const bellman::Problem& problem, Team& team, Job& job);

  size_t size() const override { return own_.size(); }
  bool leaks() const override { return own_.leaks(); }
  bool chooses() const override { return chooses_; }
  double work() const override { return work_; }
  bellman::Residual Apply(double gamma, View<double> v, std::span<double> out,
                          double slack) override;
  const Array<int32_t>& choice() const override { return choice_; }
  // The rank's own rows, with ghosts.
  bellman::Transitions Linearize() override { return own_.Linearize(); }
  // It changes on all ranks whenever the choice of any does.
  uint64_t revision() const override { return revision_; }
  int32_t terms() const override { return terms_; }
  numeric::Change reward_range() const override { return rewards_; }

 private:
  Team& team_;
  bellman::FiniteOperator own_;
  // These are of all ranks.
  const bool chooses_;
  const double work_;
  const int32_t terms_;
  const double relative_rounding_;
  const double least_rounding_;
  const numeric::Change rewards_;

  // It is never empty, since a rank with no pairs cannot tell a given policy from none.
  Array<int32_t> choice_ = {-1};
  uint64_t revision_ = 0;
};

}  // namespace markval::cluster

#endif  // MARKVAL_SERVER_CLUSTER_SHARED_OPERATOR_H_
