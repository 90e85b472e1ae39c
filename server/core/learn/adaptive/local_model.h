#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_LOCAL_MODEL_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_LOCAL_MODEL_H_

#include <memory>
#include <vector>

#include "server/core/learn/adaptive/neighbours.h"

namespace markval::learn::adaptive {

// What each action does at any point, by linear regression on the nearest rows that take it. Points
// are in units of their deviations.
class LocalModel {
 public:
  struct Prediction {
    double reward;
    double ending;                // Its chance.
    double reach;                 // The distance to the farthest row that was used.
    std::vector<double> next;     // The mean next point, if the episode goes on.
    std::vector<double> scatter;  // A few equally likely departures from that, one after another.
  };
  // The errors at rows that were left out, each as a share of its variance.
  struct Errors {
    double motion = 0;
    double reward = 0;
    double ending = 0;
  };

  // `kept` must outlive it.
  LocalModel(const KeptRows& kept, int32_t actions, Job& job);

  const std::vector<double>& scales() const { return scales_; }
  // Noise is averaged over more rows. This is how many times the usual number predict best.
  size_t pooling() const { return pooling_; }
  const Errors& errors() const { return errors_; }
  bool Tried(int32_t action) const { return !rows_[action].empty(); }

  void Scale(int32_t point, double* scaled) const;
  // REQUIRES: the action was tried.
  Prediction Predict(const double* point, int32_t action) const {
    return Predict(point, action, pooling_, KeptRows::kNone);
  }

 private:
  Prediction Predict(const double* point, int32_t action, size_t pooling, int32_t left_out) const;
  Errors Test(size_t pooling, Job& job) const;

  const KeptRows& kept_;
  const std::vector<double> scales_;
  std::vector<std::vector<int32_t>> rows_;  // For each action, as is the next.
  std::vector<std::unique_ptr<Neighbours>> index_;
  size_t pooling_ = 1;
  Errors errors_;
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_LOCAL_MODEL_H_
