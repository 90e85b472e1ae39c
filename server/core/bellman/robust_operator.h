#ifndef MARKVAL_SERVER_CORE_BELLMAN_ROBUST_OPERATOR_H_
#define MARKVAL_SERVER_CORE_BELLMAN_ROBUST_OPERATOR_H_

#include "server/core/bellman/operator.h"
#include "server/core/bellman/sets.h"

namespace markval::bellman {

// The Bellman operator in which nature gives each pair the worst or the best distribution of its
// set (Iyengar 2005; Nilim and El Ghaoui 2005). The worst case is not a maximum over policies, but
// it is monotone and passes on constants as one is, which is all that the error bounds use. It
// takes shifts.
class RobustOperator final : public Operator {
 public:
  // `nominal` is the problem that the sets' nominal members give. Both must outlive it.
  RobustOperator(const Problem& nominal, const Sets& sets, bool optimistic, Job& job);

  size_t size() const override { return nominal_.dynamics.states(); }
  bool leaks() const override { return nominal_.dynamics.leaks; }
  bool chooses() const override { return true; }
  double work() const override;
  Residual Apply(double gamma, View<double> v, std::span<double> out, double slack) override;
  const Array<int32_t>& choice() const override { return choice_; }
  Transitions Linearize() override;
  uint64_t revision() const override { return revision_; }
  int32_t terms() const override { return sets_.most_outcomes; }

  // The chance that nature gives each outcome of every pair, against some values.
  const Array<double>& Respond(double gamma, View<double> v);
  // The state that it last chose for Sets::anywhere.
  int32_t anywhere() const { return anywhere_; }

 private:
  struct Valued {
    double value = 0;
    double size = 0;       // The mean magnitude of its terms.
    bool changed = false;  // Nature's choice is not what it was.
  };

  void Begin(double gamma, View<double> v);
  Valued Value(uint32_t pair);
  // `upper` has a bound on the value of each pair, or is empty.
  Valued Best(size_t state, View<double> upper, double slack);
  Valued Mean(size_t state);

  const Problem nominal_;
  const Sets& sets_;
  const double nature_;  // 1 if it maximises, and else -1.
  Job& job_;
  double terms_;
  Array<int32_t> choice_;
  uint64_t revision_ = 0;
  // For each outcome, as of its pair's last valuation.
  Array<uint32_t> order_;
  Array<double> chances_;
  // The discounted values, and then that of anywhere.
  Array<double> future_;
  int32_t anywhere_ = 0;
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_ROBUST_OPERATOR_H_
