#ifndef MARKVAL_SERVER_CORE_POMDP_BELIEF_H_
#define MARKVAL_SERVER_CORE_POMDP_BELIEF_H_

#include <random>
#include <vector>

#include "server/core/base/scramble.h"
#include "server/core/model/model.h"

// Bayes's rule in a POMDP. All of these are thread-safe.
namespace markval::pomdp {

// The states that are possible, in order, and their chances, which sum to 1.
struct Belief {
  // Of a chance for every state.
  static Belief Of(View<double> chances);

  size_t size() const { return state.size(); }
  double Mean(const double* values, size_t stride = 1) const {
    double sum = 0;
    for (size_t k = 0; k < size(); ++k) sum += chance[k] * values[state[k] * stride];
    return sum;
  }
  // Sets a chance for every state.
  void Spread(std::span<double> chances) const;
  bool operator==(const Belief&) const = default;

  std::vector<int32_t> state;
  std::vector<double> chance;
};

// An observation, its chance, and the belief that follows it.
struct Branch {
  int32_t observation;
  double chance;
  Belief belief;
};

inline double ExpectedReward(const Model& pomdp, const Belief& belief, int32_t action) {
  return belief.Mean(&pomdp.reward[action], pomdp.spaces->actions.size());
}

// All that may follow an action. They last until this thread's next call.
View<Branch> Branches(const Model& pomdp, const Belief& belief, int32_t action);

// Moves a belief on, and returns the observation's chance. If that is 0, the belief is unchanged.
double Observe(const Model& pomdp, int32_t action, int32_t observation, Belief& belief);
// The same for a user's input, which is refused if it is out of range or impossible.
absl::StatusOr<double> CheckedObserve(const Model& pomdp, int32_t action, int32_t observation,
                                      Belief& belief);

// Refuses points that are not distributions, with the first such as the row.
absl::Status CheckBeliefs(const States& points);

// An episode, with its hidden state and the belief of one who cannot see that.
class Episode {
 public:
  Episode(const Model& pomdp, const Belief& start, uint64_t seed);

  int32_t state() const { return state_; }
  const Belief& belief() const { return belief_; }
  // From [0, 1), and the same on every platform.
  double Uniform() { return Fraction(random_()); }
  // Returns the observation and the reward.
  std::pair<int32_t, double> Step(int32_t action);
  // Whether every state that is possible stays as it is for no reward, whatever is done.
  bool Over() const;

 private:
  const Model* pomdp_;
  std::mt19937_64 random_;
  Belief belief_;
  int32_t state_;
};

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_BELIEF_H_
