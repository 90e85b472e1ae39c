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
  Array<double> Respond(double gamma, View<double> v);
  // The state that it last chose for Sets::anywhere.
  int32_t anywhere() const { return anywhere_; }

 private:
  struct Valued {
    double value = 0;
    double size = 0;        // The mean magnitude of its terms.
    bool changed = false;   // Nature's choice is not what it was.
    uint32_t screened = 0;  // Pairs that needed no valuation.
  };

  // One of a pair's, as of the pair's last valuation.
  struct Outcome {
    double reward;
    double chance;
    int32_t next;    // Its entry of `future_`.
    uint32_t index;  // In the sets.
  };
  static constexpr double kUnranked = -1;  // The chance, before the first.

  int32_t ended() const { return sets_.anywhere + 1; }
  double Worth(const Outcome& outcome) const { return outcome.reward + future_[outcome.next]; }
  void Begin(double gamma, View<double> v);
  // Puts the pair's outcomes in order from nature's favourite down, and sets their chances.
  void Rank(uint32_t pair);
  Valued Value(uint32_t pair);
  // `upper` has a bound on the value of each pair, or is empty. `all` is room for the state's
  // pairs.
  Valued Best(size_t state, View<double> upper, double slack, std::span<Valued> all);
  Valued Mean(size_t state);

  const Problem nominal_;
  const Sets& sets_;
  const double nature_;  // 1 if it maximises, and else -1.
  Job& job_;
  size_t most_pairs_ = 0;  // Of a state.
  double terms_;
  Array<int32_t> choice_;
  uint64_t revision_ = 0;
  int64_t backups_ = 0;
  int64_t rest_until_ = 0;  // The last backup that is not screened.
  Array<Outcome> ranked_;
  // The discounted values, then that of anywhere, and then 0 for an end.
  Array<double> future_;
  int32_t anywhere_ = 0;
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_ROBUST_OPERATOR_H_
