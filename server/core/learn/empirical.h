#ifndef MARKVAL_SERVER_CORE_LEARN_EMPIRICAL_H_
#define MARKVAL_SERVER_CORE_LEARN_EMPIRICAL_H_

#include <vector>

#include "server/core/learn/learner.h"
#include "server/core/learn/tally_table.h"
#include "server/core/solve/graph.h"
#include "server/core/solve/solve.h"

namespace markval {

// The model that some tallies estimate, and its solution. Its states are a session's features.
//
// Every state has a pair, and a policy has all that it takes. Such a pair that was never tried ends
// the episode, and pays `fill`.
struct Empirical {
  // Evaluates `policy`, or solves if it is null.
  static absl::StatusOr<Empirical> Fit(std::vector<Tally> tallies, int32_t states, int32_t actions,
                                       const Policy* policy, const Setup& setup, Job& job);

  // Sets `model` and `count`, and the part of `policy` that is `followed` in them.
  absl::Status Build(int32_t states, int32_t actions, const Policy* policy, const Flags& ignored,
                     Policy& followed, Job& job);

  // The mean value over `start`, itself from so many `samples`, with a 95% interval by the delta
  // method (Mannor, Simester, Sun and Tsitsiklis 2007). It is valid where the states are the real
  // ones, and the policy does not depend on the data.
  MeanValue Interval(View<double> start, double samples, Job& job) const;

  // The tallied pairs alone, as a model and as the chain of the policy.
  absl::StatusOr<Model> Tried() const;
  FeatureModel Chain(Job& job) const;

  std::vector<Tally> tallies;
  double gamma = 0;
  Range possible{};  // The values that a pair with no data could have.
  double fill = 0;

  Model model;
  Array<double> count;  // For each pair.
  Array<double> taken;  // The policy's chance of each pair.
  Solution solution;
  Array<double> coverage;  // For each state.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LEARN_EMPIRICAL_H_
