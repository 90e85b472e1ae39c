#ifndef MARKVAL_SERVER_CORE_BELLMAN_SCREEN_H_
#define MARKVAL_SERVER_CORE_BELLMAN_SCREEN_H_

#include "server/core/bellman/problem.h"
#include "server/core/numeric/kernels.h"

namespace markval::bellman {

// Spares a backup the pairs that cannot be best (action elimination; Hastings and van Nunen 1977).
// When v changes by d, no pair gains on its state's best by more than gamma (max d - min d), where
// 0 counts among d if mass can leak. The sum of those amounts is the drift. A pair that was some
// gap behind is passed over until the drift has grown by that gap, so the backup's result is
// unchanged.
class Screen {
 public:
  // Whether rows are long enough, and choices many enough, to repay the bookkeeping.
  static bool Pays(const Dynamics& dynamics);

  explicit Screen(const Problem& problem) : problem_(problem) {}

  // Before a backup of `v`, which is empty for zero. `relative_rounding` is that of a backup.
  void Begin(double gamma, View<double> v, double slack, double relative_rounding, Job& job);

  // Backs up the states from `begin` to `end` as BestPairs does. Returns false, and does nothing,
  // if so few pairs can be passed over that it is quicker to back up all.
  bool BackUp(size_t begin, size_t end, const double* v, double* best, int32_t* choice);
  // To be called after a backup of all the pairs of some states.
  void Record(const numeric::Pairs& pairs, const double* best) {
    Record(pairs, problem_.reward.data(), best, expiry_.data());
  }

 private:
  void Record(const numeric::Pairs& pairs, const double* reward, const double* best,
              float* expiry) const;

  const Problem problem_;
  double gamma_ = -1;
  Array<double> last_;  // The v before.
  double drift_ = 0;
  double slack_ = 0;
  Array<float> expiry_;  // For each pair, the drift at which it could be best again.
};

}  // namespace markval::bellman

#endif  // MARKVAL_SERVER_CORE_BELLMAN_SCREEN_H_
