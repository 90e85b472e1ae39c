#ifndef MARKVAL_SERVER_CORE_LEARN_REGRESSION_H_
#define MARKVAL_SERVER_CORE_LEARN_REGRESSION_H_

#include "server/core/learn/learner.h"

namespace markval::learn {

// A state's return: `sum`, plus `carry` times the value of the state where its episode was cut.
struct Sample {
  features::Row row;
  double sum;
  double carry;
};

// Fits values to returns, as one part of a Learner.
class Regression {
 public:
  virtual ~Regression() = default;

  virtual absl::Status Grow(int32_t features) = 0;
  // Whether the samples so far give a row a value.
  virtual bool Knows(const features::Row& row) const = 0;
  // Sets where the episode of the samples that follow was cut. The row lasts until they are added.
  virtual void CutAt(const features::Row& row) = 0;
  virtual void Add(const Sample& sample, Health& health) = 0;

  virtual const Estimate* current() const { return nullptr; }
  virtual Learner::Fit BeginFit() { return nullptr; }
  virtual void Exchange(Archive& archive) = 0;
};

// The mean return of the nearest samples.
std::unique_ptr<Regression> MakeNeighbors(const std::shared_ptr<const Setup>& setup);
// Least squares on linear features or, for a network or a set step, stochastic gradient descent.
std::unique_ptr<Regression> MakeRegression(const std::shared_ptr<const Setup>& setup);

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_REGRESSION_H_
