#ifndef MARKVAL_SERVER_CORE_CRITERIA_SOLVE_H_
#define MARKVAL_SERVER_CORE_CRITERIA_SOLVE_H_

#include <optional>
#include <variant>

#include "server/core/base/error.h"
#include "server/core/criteria/solution.h"
#include "server/core/model/model.h"
#include "server/core/model/policy.h"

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
  int32_t horizon;
  double gamma = 1;
  bool q = false;
  bool stages = false;
  View<double> terminal_values;
};
// The probability of reaching some states.
struct Reach {
  Flags target;
  std::optional<int32_t> horizon;
  bool stages = false;
};
struct RewardUntil {
  Flags target;
};
using Criterion = std::variant<Discounted, Average, Horizon, Reach, RewardUntil>;

struct Query {
  Criterion criterion;
  const Policy* policy = nullptr;  // To evaluate. Null asks for the best.
  bool minimize = false;
};

// REQUIRES: the query is valid for the model. The question folder checks a user's.
absl::StatusOr<Solution> Solve(const Model& model, const Query& query, engine::Monitor& monitor);
// With the default tolerance, and no limit.
absl::StatusOr<Solution> Solve(const Model& model, const Query& query, Job& job);

// About the most memory that a solve takes, if it returns the values of so many stages.
double SolveBytes(const Model& model, int32_t stages = 1);

// The mean value over `start`. Nothing if that is empty, or covers both infinities.
std::optional<double> StartValue(View<double> start, View<double> values);

}  // namespace markval::criteria

#endif  // MARKVAL_SERVER_CORE_CRITERIA_SOLVE_H_
