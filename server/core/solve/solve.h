#ifndef MARKVAL_SERVER_CORE_SOLVE_SOLVE_H_
#define MARKVAL_SERVER_CORE_SOLVE_SOLVE_H_

#include <bitset>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/core/error.h"
#include "server/core/model/model.h"
#include "server/core/model/policy.h"
#include "server/pool/job.h"

namespace markval {

struct Progress {
  int64_t iterations;
  double error_bound;
  double tolerance;
  double seconds;
};

// The fields mean what they do in Question, in solve.proto.
struct SolveOptions {
  std::optional<double> gamma;
  std::optional<int32_t> horizon;
  bool average = false;
  bool minimize = false;
  std::optional<double> tolerance;
  std::optional<double> time_limit;
  bool q = false;
  bool occupancy = false;
  bool stages = false;
  View<double> terminal_values;
  std::vector<std::string> targets;
  bool reach = false;
  // Called now and then, by the thread that solves.
  std::function<void(const Progress&)> progress;
};

enum class StopReason : uint8_t { kConverged, kTimeLimit, kRounding, kStalled };

// The methods that the solver can pick; see engine.h.
enum class Method : uint8_t {
  kIteration,
  kCore,
  kDirect,
  kOrderedSweeps,
  kTurningPoints,
  kKrylov,
  kMultigrid,
  kElimination,
  kCount
};
using Methods = std::bitset<static_cast<size_t>(Method::kCount)>;

// The fields mean what they do in Summary and AnswerColumns, in solve.proto.
struct Solution {
  Array<double> values;
  Array<int32_t> policy;
  Array<double> q;
  Array<double> occupancy;
  StopReason stop_reason = StopReason::kConverged;
  double error_bound = 0;
  double tolerance = 0;
  std::optional<double> start_value;
  std::optional<double> gain;
  std::optional<double> occupancy_error;
  Methods methods;
  int64_t iterations = 0;
  double seconds = 0;
};

// The mean value over `start`. Nothing if that is empty, or covers both infinities.
std::optional<double> StartValue(View<double> start, View<double> values);

// About the most memory that Solve or Evaluate takes.
double SolveBytes(const Model& model, const SolveOptions& options);

// Checks the options, reserves that memory, and returns the discount.
absl::StatusOr<double> Discount(const Model& model, const SolveOptions& options);

// The optimal values and policy.
absl::StatusOr<Solution> Solve(const Model& model, const SolveOptions& options, Job& job);

// The values of a policy.
absl::StatusOr<Solution> Evaluate(const Model& model, const Policy& policy,
                                  const SolveOptions& options, Job& job);

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_SOLVE_H_
