#include "server/core/solve/solve.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/limits.h"
#include "server/core/memory.h"
#include "server/core/solve/criteria.h"
#include "server/core/solve/derived.h"
#include "server/core/solve/occupancy.h"

namespace markval {
namespace {

absl::Status CheckHorizon(const Model& model, const SolveOptions& options) {
  const Dynamics& dynamics = model.dynamics;
  if (!options.horizon) {
    if (options.terminal_values.empty() && !options.stages) return absl::OkStatus();
    return Error(kBadOption, "terminal_values and stages need a horizon");
  }
  if (*options.horizon < 1) {
    return Error(kBadOption, "horizon is {}; it must be at least 1", *options.horizon);
  }
  if (options.occupancy) return Error(kBadOption, "occupancy is not available with a horizon");
  if (options.stages && int64_t{*options.horizon} * dynamics.states() > kMaxStates) {
    return Error(kOverLimit, "{} stages of {} states are more than the limit of {} values",
                 *options.horizon, dynamics.states(), kMaxStates);
  }
  const View<double> values = options.terminal_values;
  if (!values.empty() && std::ssize(values) != dynamics.states()) {
    return Error(kBadOption,
                 "terminal_values has {} entries; it needs one for each of the {} states",
                 values.size(), dynamics.states());
  }
  for (int32_t state = 0; state < std::ssize(values); ++state) {
    if (std::abs(values[state]) <= (dynamics.terminal(state) ? 0 : kMaxReward)) continue;
    return Error(kBadOption, "terminal_values is {} for {}; it must be {}", values[state],
                 model.spaces->Name(state),
                 dynamics.terminal(state) ? "0, since the episode ends there" : "finite");
  }
  return absl::OkStatus();
}

// Without turning 0 into -0.
void Negate(Array<double>& values) {
  for (double& value : values) value = 0 - value;
}

// `next` comes in with the terminal values, and goes out with the values one step after the first.
absl::StatusOr<Solution> Maximise(const Problem& problem, const Spaces& spaces, double gamma,
                                  const SolveOptions& options, Array<double>& next,
                                  Monitor& monitor) {
  if (!problem.control()) {
    const bool unbounded = gamma == 1 && !options.horizon;
    const size_t unused = std::ranges::count(problem.weights, 0);
    if (unbounded || 2 * unused >= problem.weights.size()) {
      const Derived chain = ChainOf(problem, monitor.job());
      ASSIGN_OR_RETURN(Solution solution,
                       Maximise(chain.problem(), spaces, gamma, options, next, monitor));
      solution.policy.clear();
      return solution;
    }
  }
  if (options.horizon)
    return SolveHorizon(problem, gamma, *options.horizon, options.stages, next, monitor);
  if (options.average) return SolveAverage(problem, spaces, monitor);
  if (gamma == 1) return SolveTotal(problem, spaces, monitor);
  return SolveDiscounted(problem, gamma, monitor);
}

void AddOccupancy(const Model& model, View<double> weights, double gamma, bool average,
                  Solution& solution, Monitor& monitor) {
  const int32_t states = model.dynamics.states();
  const Array<double> start =
      model.start.empty() ? Array<double>(states, 1.0 / states) : model.start;
  const Choices choices{solution.policy, weights};
  Occupancy occupancy = average ? StationaryShares(model.dynamics, choices, start, monitor)
                                : ExpectedVisits(model.dynamics, choices, start, gamma, monitor);
  solution.occupancy = std::move(occupancy.states);
  solution.occupancy_error = occupancy.error;
  if (!occupancy.settled)
    solution.stop_reason = monitor.OutOfTime() ? StopReason::kTimeLimit : StopReason::kStalled;
}

// Solves if `policy` is null.
absl::StatusOr<Solution> Answer(const Model& model, const Policy* policy,
                                const SolveOptions& options, Job& job) {
  Monitor monitor(options, job);
  ASSIGN_OR_RETURN(const double gamma, Discount(model, options));
  Array<double> weights;
  if (policy != nullptr) {
    ASSIGN_OR_RETURN(weights, PairWeights(*policy, model));
  }
  Array<double> next(options.terminal_values.begin(), options.terminal_values.end());
  if (options.horizon) next.resize(model.dynamics.states(), 0);
  Array<double> negated;
  if (policy == nullptr && (options.minimize || model.costs)) {
    negated = model.reward;
    Negate(negated);
    Negate(next);
  }
  const Problem problem{model.dynamics, negated.empty() ? model.reward : negated, weights};
  ASSIGN_OR_RETURN(Solution solution,
                   Maximise(problem, *model.spaces, gamma, options, next, monitor));

  if (options.q) {
    solution.q = PairValues(problem, gamma, options.horizon ? next : solution.values, job);
    for (double& value : solution.q) value -= solution.gain.value_or(0);
  }
  if (options.occupancy) AddOccupancy(model, weights, gamma, options.average, solution, monitor);
  if (!negated.empty()) {
    Negate(solution.values);
    Negate(solution.q);
    if (solution.gain) solution.gain = 0 - *solution.gain;
  }
  job.For(solution.policy.size(), Grain(1, 0), [&](size_t begin, size_t end) {
    for (int32_t& pair : std::span(solution.policy).subspan(begin, end - begin)) {
      pair = pair < 0 ? -1 : model.action[pair];
    }
  });
  if (!options.average) solution.start_value = StartValue(model.start, solution.values);
  solution.methods = monitor.methods();
  solution.iterations = monitor.iterations();
  solution.seconds = monitor.seconds();
  return solution;
}

}  // namespace

std::optional<double> StartValue(View<double> start, View<double> values) {
  long double mean = 0;
  for (size_t state = 0; state < start.size(); ++state) {
    if (start[state] > 0) mean += static_cast<long double>(start[state]) * values[state];
  }
  if (start.empty() || std::isnan(mean)) return std::nullopt;
  return static_cast<double>(mean);
}

double SolveBytes(const Model& model, const SolveOptions& options) {
  const Dynamics& dynamics = model.dynamics;
  const double per_state = 200 + (options.stages ? 12.0 * options.horizon.value_or(0) : 0);
  const double bytes = per_state * dynamics.states() +
                       24.0 * static_cast<double>(dynamics.pair_count()) +
                       18.0 * static_cast<double>(dynamics.rows.column.size());
  return options.targets.empty() ? bytes
                                 : 2 * bytes;  // A target needs a stopped copy of the model.
}

absl::StatusOr<double> Discount(const Model& model, const SolveOptions& options) {
  if (options.tolerance && !(*options.tolerance > 0 && std::isfinite(*options.tolerance))) {
    return Error(kBadOption, "tolerance is {}; it must be above 0 and finite", *options.tolerance);
  }
  if (options.time_limit && !(*options.time_limit >= 0)) {
    return Error(kBadOption, "time_limit is {}; it must not be negative", *options.time_limit);
  }
  RETURN_IF_ERROR(CheckHorizon(model, options));
  RETURN_IF_ERROR(ReserveMemory("the solve", SolveBytes(model, options)));
  if (options.average) {
    if (!options.gamma && !options.horizon) return 1;
    return Error(kBadOption, "average takes the place of gamma and horizon; give only one");
  }
  const std::optional<double> gamma = options.gamma ? options.gamma : model.gamma;
  if (!gamma && !options.horizon) {
    return Error(kBadOption, "there is no discount: give gamma, or a horizon{}",
                 model.sensor ? "" : ", or ask for the average");
  }
  RETURN_IF_ERROR(CheckShare("gamma", gamma.value_or(1)));
  return gamma.value_or(1);
}

absl::StatusOr<Solution> Solve(const Model& model, const SolveOptions& options, Job& job) {
  return Answer(model, nullptr, options, job);
}

absl::StatusOr<Solution> Evaluate(const Model& model, const Policy& policy,
                                  const SolveOptions& options, Job& job) {
  return Answer(model, &policy, options, job);
}

}  // namespace markval
