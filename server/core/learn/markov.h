#ifndef MARKVAL_SERVER_CORE_LEARN_MARKOV_H_
#define MARKVAL_SERVER_CORE_LEARN_MARKOV_H_

#include <vector>

#include "server/core/learn/learner.h"

// Where states are Markov, nothing in an episode's past predicts its next TD error.
namespace markval::learn {

struct PastStep {
  int32_t previous;  // The earlier step before it in its episode, or -1.
  double reward;
  double value;     // Of its state.
  double surprise;  // Its TD error.
  bool tested;      // That has a mean of 0 in its state, whatever the past.
};

// Withholds the interval, with a warning, if the past predicts the TD errors beyond chance and by
// enough to matter. They are `fitted` if their mean in each state is only nearly 0.
void CheckMarkov(View<PastStep> steps, bool fitted, MeanValue& mean);

// The first transitions of a session on finite states, in their episodes.
class FirstSteps {
 public:
  void Add(const Steps& steps);
  void Exchange(Archive& archive);

  // With the estimate's values. Each TD error is taken from the mean of its state and action.
  std::vector<PastStep> Judged(const Estimate& estimate, double gamma) const;

 private:
  struct Row {
    double reward;
    int32_t state;
    int32_t action;
    int32_t next_state;  // -1 if the episode terminated.
    int32_t previous;
  };

  std::vector<Row> rows_;
  std::vector<int32_t> last_of_slot_;
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_MARKOV_H_
