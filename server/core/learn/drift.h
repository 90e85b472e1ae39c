#ifndef MARKVAL_SERVER_CORE_LEARN_DRIFT_H_
#define MARKVAL_SERVER_CORE_LEARN_DRIFT_H_

#include <array>
#include <vector>

#include "server/core/learn/learner.h"

namespace markval::learn {

// Follows the values of a few states each time that the data doubles, to tell how far a learner
// that takes steps still has to go. Noise moves them back and forth, and a value that is far from
// settled keeps moving one way.
class Drift {
 public:
  // The first count of transitions after `count` at which a run of steps must end.
  static int64_t NextStop(int64_t count);

  // To be called when the `estimate` has learned some steps.
  void Add(const Steps& steps, const Estimate& estimate);

  struct Left {
    double distance = 0;  // The root mean square, over the states, of how far they have yet to go.
    double size = 0;      // That of the values.
  };
  // It takes the distance to fall exponentially in the sum of the steps, which grows like the data
  // or, unless the step is constant, like its square root. Nothing until there is enough to tell.
  std::optional<Left> Remaining(const Estimate& estimate, int64_t transitions,
                                bool constant_step) const;

  States states() const { return states_.view(); }
  void Exchange(Archive& archive);

 private:
  // NaN where there is no data.
  std::vector<double> Values(const Estimate& estimate) const;

  StateList states_;
  std::array<std::vector<double>, 3> past_;  // At the last three doublings, the earliest first.
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_DRIFT_H_
