#ifndef MARKVAL_SERVER_CORE_LEARN_CHAIN_H_
#define MARKVAL_SERVER_CORE_LEARN_CHAIN_H_

#include "server/core/learn/options.h"
#include "server/core/learn/samples.h"
#include "server/pool/job.h"

namespace markval::learn {

// A way of acting, as the chance that it gives to each sample of a state.
struct Following {
  // A given policy, whose chances of its actions do not depend on the samples.
  static Following Of(const Samples& samples, const Policy& policy, int32_t actions);
  // Takes each of some samples as often as the next. `counts` has the weight of each atom,
  // or is empty for all, which gives the behaviour behind the data.
  static Following Pooling(const Samples& samples, View<double> counts = {});

  Array<double> chance;   // For one sample of each atom.
  Array<double> untried;  // For each state, the chance of an action that has no samples.
  bool pools = false;     // Which action a sample took is part of its noise.
};

// The Markov chain that samples estimate for a way of acting, and its values. An untried action
// ends the episode, and pays `fill`: nothing, or the nearest that the declared ranges allow.
//
// At gamma 1, a cycle that the data never leaves counts as untried too, if it is seldom seen or its
// pay would pass those ranges. Its way out has yet to be seen.
struct Chain {
  static absl::StatusOr<Chain> Of(const Samples& samples, Following following,
                                  const LearnerOptions& options, Job& job);

  // The expected discounted visits to each state from `start`; 0 where it rests for ever on no pay.
  // A state that can be reached at all has more than 0.
  Array<double> Visits(View<double> start, double gamma, Job& job) const;

  Following following;
  double fill = 0;
  Model model;  // With one pair for each state.
  Array<double> values;
  double error_bound = 0;
  Array<double> coverage;  // One minus the discounted chance of reaching an untried action.
  // The values to report, in which an untried action is as good as what the data did in its state.
  Array<double> reported;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_CHAIN_H_
