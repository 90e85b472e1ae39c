#ifndef MARKVAL_SERVER_CORE_LEARN_CHAIN_MEAN_H_
#define MARKVAL_SERVER_CORE_LEARN_CHAIN_MEAN_H_

#include "server/core/learn/chain.h"
#include "server/core/learn/estimate.h"

namespace markval::learn {

// A mean value to be estimated from samples of real states.
struct ChainQuestion {
  const Samples& samples;
  const LearnerOptions& options;
  int32_t actions;
  const Start& start;
  Baseline against;
  // For each state, a variance of its value beyond that of its samples; or empty.
  View<double> doubt;
};

// The mean of a chain's values over the start, less the baseline's if there is one, with a 95%
// interval.
//
// To first order, the error is the sum over samples of each one's TD error, times its chance and
// the visits to its state (Mannor, Simester, Sun and Tsitsiklis 2007). For a difference, the two
// terms of each sample are subtracted, so the noise that they share cancels. An untried action may
// be worth anything that the declared ranges allow.
absl::StatusOr<MeanValue> MeanOfChain(const Chain& chain, const ChainQuestion& question, Job& job);

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_CHAIN_MEAN_H_
