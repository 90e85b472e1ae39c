#include "server/cluster/shared_operator.h"

namespace markval::cluster {

SharedOperator::SharedOperator(const bellman::Problem& problem, Team& team, Job& job)
    : team_(team),
      own_(problem, job),
      chooses_(team.Greatest(own_.chooses() ? 1 : 0) > 0),
      work_(team.Mean(own_.work())),
      terms_(static_cast<int32_t>(team.Greatest(own_.terms()))),
      relative_rounding_(team.Greatest(own_.relative_rounding())),
      least_rounding_(team.Greatest(own_.least_rounding())),
      rewards_(team.Join(numeric::Compare(nullptr, problem.reward.data(), problem.reward.size())) +
               (leaks() ? numeric::Change{0, 0} : numeric::Change())) {}

// A rank's rows read other ranks' values, so its rounding is by the magnitude of all.
bellman::Residual SharedOperator::Apply(double gamma, View<double> v, std::span<double> out,
                                        double slack) {
  const numeric::Change own =
      own_.Apply(gamma, v.empty() ? v : team_.halo().Extend(v.data()), out, slack);
  bool changed = !own_.choice().empty() && own_.choice() != choice_;
  if (changed) choice_ = own_.choice();
  const numeric::Change all = team_.Join(own, changed);
  revision_ += changed ? 1 : 0;
  return {all, relative_rounding_ * all.magnitude + least_rounding_};
}

}  // namespace markval::cluster
