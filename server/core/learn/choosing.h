#ifndef MARKVAL_SERVER_CORE_LEARN_CHOOSING_H_
#define MARKVAL_SERVER_CORE_LEARN_CHOOSING_H_

#include "server/core/bellman/graph.h"
#include "server/core/learn/chain.h"

// Choosing a policy from samples, and judging it on samples that did not choose it.
namespace markval::learn {

// The solution of a model that samples estimate.
struct Optimum {
  Array<int32_t> pair;  // For each state, the best of Samples::pairs, or -1 if it has none.
  Array<double> values;
  Array<double> q;  // For each of those pairs.
};

// How much to take off what thin data promises.
struct Caution {
  // A pair with n samples pays `penalty` / sqrt(n) less than their mean.
  double penalty = 0;
  Array<double> dead_ends;  // For each state, what it is worth if it has no samples.
  Flags resting;  // For each pair, whether it is spared, since it rests for ever on no pay.
};

// The plain optimum, and a cautious one.
struct Optima {
  // `real_states` says that they are not anchors, so one that is never left may be an end.
  static absl::StatusOr<Optima> Of(const Samples& samples, const LearnerOptions& options,
                                   bool real_states, Job& job);

  Optimum plain;
  // Of the TD errors under the plain optimum, pooled over all pairs.
  double deviation = 0;
  // The penalty is `deviation` times the option `caution`. A state with no samples is worth the
  // worst reward seen, for ever, unless the data has no marked ends and often stops there.
  Caution caution;
  Optimum cautious;
};

// Takes the optimum's action in each state.
Following FollowingOf(const Samples& samples, const Optimum& optimum);

// The samples by which a cautious policy can be judged. Each pair's samples are dealt into folds,
// and one is kept if the policy chosen without its fold takes its action. So no sample helps to
// choose an action and then to value it. A state where none is kept keeps all.
struct Judgement {
  static absl::StatusOr<Judgement> Of(const Samples& samples, const Optima& optima,
                                      const LearnerOptions& options, Job& job);
  // The same for anchors, over which each sample is spread in parts. A fold's parts
  // do not make whole transitions. So the policy keeps all its samples, and its rewards are lowered
  // by how much better the folds' actions look on all samples than on those that were held out.
  static absl::StatusOr<Judgement> OfAnchors(const Samples& samples, const Optima& optima,
                                             const LearnerOptions& options, Job& job);

  Samples samples;  // With the kept part of each atom as an atom of its own.
  Following following;
  // For each state, the variance of the gap between the policy's action and those of the folds.
  Array<double> doubt;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_CHOOSING_H_
