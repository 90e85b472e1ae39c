#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_EVALUATION_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_EVALUATION_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/core/learn/adaptive/log.h"
#include "server/core/learn/markov.h"

namespace markval::learn::adaptive {

// The value of a policy from a log, doubly robust and cross-fitted (Kallus and Uehara 2022). Values
// v and weights w are fitted without an episode's fold. Its score is then v(start) plus the sum,
// over the rows that take the policy's action, of w times the TD error. The mean score is off only
// by the product of the errors of v and w. All is in the log's unit.
struct Evaluation {
  // States where the log does not take the policy's action, or any.
  struct Gap {
    int32_t action;  // -1 for any.
    trees::Tree tree;
    int32_t leaf;
    double flow = 0;   // The discounted chance of coming there, for an episode.
    double value = 0;  // The sum of that times the value that was assumed.
  };
  // Gives the action at each point, or none for the logged behaviour, without seeing a fold.
  using PolicyOfFold = absl::FunctionRef<Array<int32_t>(int fold)>;

  static Evaluation Of(const Log& log, PolicyOfFold policy, Job& job);

  // Where a few rows carry great weights, the spread of the scores misses what could have befallen
  // them. This is what one more row, with the greatest weight and a large TD error, would add to
  // their mean.
  double OneMoreRow() const;
  std::vector<PastStep> Steps(const Log& log) const;

  // For each episode: its score, and the change in that if each row's weight is carried on from the
  // row before, in place of being fitted. The mean change estimates what that product leaves out.
  Array<double> scores;
  Array<double> remainders;
  std::vector<trees::Forest> values;   // For each fold.
  std::vector<std::vector<Gap>> gaps;  // For each fold.
  // For each row, by the fits that did not see it: the TD error, the value of its state, its
  // weight, and whether it took the policy's action.
  Array<float> surprises;
  Array<float> row_values;
  Array<float> weights;
  Flags followed;
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_EVALUATION_H_
