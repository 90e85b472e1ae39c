#ifndef MARKVAL_SERVER_CORE_LEARN_EPISODE_RETURNS_H_
#define MARKVAL_SERVER_CORE_LEARN_EPISODE_RETURNS_H_

#include <array>
#include <vector>

#include "server/core/learn/learner.h"

namespace markval::learn {

// The discounted returns of the episodes in the data. Their mean is the value of the behaviour
// where it starts, whatever the features, and even if the states are not Markov.
class EpisodeReturns {
 public:
  void Add(const Steps& steps, double gamma);

  // A 95% interval for that value, or an error that says why there is none. What an episode would
  // have earned after it was cut, or has yet to earn, may be anything within the assumed rewards.
  absl::StatusOr<MeanValue> Mean(const LearnerOptions& options) const;

  void Exchange(Archive& archive);

 private:
  struct Episode {
    double earned = 0;
    double discount = -1;  // Of its next step, or -1 if the slot has no episode.
  };
  struct Sums {
    void Add(Episode episode);
    // Whether most of the value lies past the cuts, as when rows are not in episodes at all.
    bool MostlyCut() const { return rest > count / 2; }

    double count = 0;
    double origin = 0;  // The first return. The powers are of the distances from it.
    std::array<double, 3> powers{};
    double rest = 0;  // The sum of the discounts at which episodes stopped.
    Range returns = Range::Empty();
    Range rewards = Range::Empty();
  };

  std::vector<Episode> open_;  // For each slot.
  Sums sums_;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_EPISODE_RETURNS_H_
