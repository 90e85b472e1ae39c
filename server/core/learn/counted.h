#ifndef MARKVAL_SERVER_CORE_LEARN_COUNTED_H_
#define MARKVAL_SERVER_CORE_LEARN_COUNTED_H_

#include <memory>

#include "server/core/learn/learner.h"
#include "server/core/learn/samples.h"

namespace markval::learn {

// Counts step i, which is between real states.
inline void AddOutcome(const Steps& steps, size_t i, TallyTable& tallies) {
  const int32_t ended = -static_cast<int32_t>(steps.Terminated(i));
  tallies.Add({steps.state.index[i], steps.action[i], steps.next_state.index[i] | ended}, 1,
              steps.reward[i]);
}

// What the method `model` makes of some samples of so many `actions`: the values of `policy`, whose
// states are the features, or else a cautious policy and its values.
absl::StatusOr<std::shared_ptr<const Estimate>> FitCounts(std::shared_ptr<const Setup> setup,
                                                          Samples samples, int32_t actions,
                                                          const Policy* policy, Job& job);

// The values of the behaviour behind samples of real states.
absl::StatusOr<std::shared_ptr<const Estimate>> FitBehaviour(std::shared_ptr<const Setup> setup,
                                                             Samples samples, int32_t actions,
                                                             Job& job);

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_COUNTED_H_
