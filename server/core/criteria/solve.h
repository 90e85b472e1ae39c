#ifndef MARKVAL_SERVER_CORE_CRITERIA_SOLVE_H_
#define MARKVAL_SERVER_CORE_CRITERIA_SOLVE_H_

#include <optional>
#include <variant>

#include "server/core/base/error.h"
#include "server/core/bellman/sets.h"
#include "server/core/criteria/solution.h"
#include "server/core/model/model.h"
#include "server/core/model/plan.h"

// Exact answers about a finite model. docs/guarantees.md defines the criteria.
namespace markval::criteria {

// The other fields of these mean what they do in Question, in solve.proto.
struct Discounted {
  double gamma;  // At 1, this is the total reward.
  bool q = false;
  bool occupancy = false;
};
struct Average {
  bool q = false;
  bool occupancy = false;
};
struct Horizon {
  double horizon;  // Whole, in discrete time.
  double gamma = 1;
  bool q = false;
  bool stages = false;
  View<double> terminal_values;
  bool relative =
      false;  // In continuous time, the default tolerance is also relative, at the start.
};
// The probability of reaching some states.
struct Reach {
  Flags target;
  std::optional<double> horizon;  // Counted from the end of the delay.
  bool stages = false;
  Flags avoided;     // The states that may not be entered before then. Empty for none.
  double delay = 0;  // Until this time, being in the target does not count.
};
struct RewardUntil {
  Flags target;
  bool occupancy = false;
};
using Criterion = std::variant<Discounted, Average, Horizon, Reach, RewardUntil>;

// What holds at one step of a horizon. The model has the same pairs as that of the question.
struct Stage {
  const Model* model;
  Payoff payoff;
};

struct Query {
  bool evaluates() const { return policy != nullptr || plan != nullptr; }
  Payoff payoff(const Model& model) const {
    return reward.empty() ? model.PayoffOf(0) : Payoff{reward, outcome_reward};
  }

  Criterion criterion;
  const Policy* policy = nullptr;  // To evaluate. Null asks for the best.
  bool minimize = false;
  View<double> reward;  // For each pair, in place of the model's, unless it is empty.
  // If not empty, a terminal state stays where it is for ever, and earns its entry here.
  View<double> absorbed;
  View<double> outcome_reward;  // With `reward`, as in Payoff.
  const Plan* plan = nullptr;   // In place of `policy`.
  View<double> initial_values;
  double temperature = 0;
  std::optional<bellman::Uncertainty> uncertainty;
  std::vector<Stage> stages;  // Empty if all are alike.
};

// REQUIRES: the query is valid for the model. The question folder checks a user's. On a cluster,
// the model is one rank's share, and the query is only for values: discounted, average or for a
// horizon.
absl::StatusOr<Solution> Solve(const Model& model, const Query& query, engine::Monitor& monitor);
// With the default tolerance, and no limit.
absl::StatusOr<Solution> Solve(const Model& model, const Query& query, Job& job);

// One step of a model's dynamics, for a discount of `gamma` over a unit of time.
struct Step {
  double gamma;
  double time;  // Its mean length, discounted.
};
absl::StatusOr<Step> StepOf(const Model& model, double gamma);

// The model's start distribution, or a uniform one.
Array<double> StartOrUniform(const Model& model);

// The steps of a criterion's horizon, or 0 if it has none.
int32_t StepsOf(const Criterion& criterion);

// About the most memory that a solve takes, if it returns the values of so many stages.
double SolveBytes(const Dynamics& dynamics, int32_t stages = 1);

// The mean value over `start`. Nothing if that is empty, or covers both infinities.
std::optional<double> StartValue(View<double> start, View<double> values);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_SOLVE_H_
