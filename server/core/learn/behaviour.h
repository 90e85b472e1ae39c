#ifndef MARKVAL_SERVER_CORE_LEARN_BEHAVIOUR_H_
#define MARKVAL_SERVER_CORE_LEARN_BEHAVIOUR_H_

#include "server/core/learn/options.h"

namespace markval::learn {

// How a learner of the optimal policy acts, after some number of transitions.
class Behaviour {
 public:
  Behaviour(const LearnerOptions& options, int64_t transitions, bool greedy);

  // Sets the chance of each action from its value, which is NaN if it is untried. `best` is the
  // learner's own choice, or -1. `allowed` is empty, or allows at least one action.
  void Chances(View<double> q, int32_t best, View<bool> allowed, std::span<double> chances) const;

 private:
  double sign_;
  double epsilon_ = 0;
  double temperature_ = 0;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_BEHAVIOUR_H_
