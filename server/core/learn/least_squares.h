#ifndef MARKVAL_SERVER_CORE_LEARN_LEAST_SQUARES_H_
#define MARKVAL_SERVER_CORE_LEARN_LEAST_SQUARES_H_

#include "server/core/learn/learner.h"

namespace markval::learn {

// Makes `sums`, or makes room in them, for so many weights.
absl::Status GrowSums(const Setup& setup, double weights, bool symmetric,
                      std::unique_ptr<approximate::MomentSums>& sums);

struct LeastSquaresOptions {
  double discount;
  // If not 0, the weights are of action values, and a state's value is the policy's mean of them.
  int32_t actions = 0;
  bool has_model = false;  // The moments are those of single steps.
};

// The fit that solves the equations of some moments.
Learner::Fit FitMoments(std::shared_ptr<const Setup> setup, approximate::Moments moments,
                        LeastSquaresOptions options);

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_LEAST_SQUARES_H_
