#include "server/core/criteria/solve.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/base/memory.h"
#include "server/core/bellman/derived.h"
#include "server/core/bellman/finite_operator.h"
#include "server/core/criteria/average.h"
#include "server/core/criteria/discounted.h"
#include "server/core/criteria/horizon.h"
#include "server/core/criteria/occupancy.h"
#include "server/core/criteria/target.h"
#include "server/core/criteria/total.h"

namespace markval::criteria {
namespace {

using bellman::Problem;

// Without turning 0 into -0.
void Negate(Array<double>& values) {
  for (double& value : values) value = 0 - value;
}

// Maximises `sign` times the rewards under each criterion, or evaluates the policy of `weights`.
class Maximiser {
 public:
  Maximiser(const Model& model, View<double> weights, double sign, engine::Monitor& monitor)
      : model_(model), weights_(weights), sign_(sign), monitor_(monitor), job_(monitor.job()) {}

  absl::StatusOr<Solution> operator()(const Discounted& asked) {
    Solution solution;
    if (asked.gamma < 1) {
      bellman::FiniteOperator bellman(Cheapest(), job_);
      solution = SolveDiscounted(bellman, asked.gamma, monitor_);
    } else {
      const auto names = [&](int32_t state) { return model_.spaces->Name(state); };
      ASSIGN_OR_RETURN(solution, SolveTotal(WithoutWeights(), {}, names, monitor_));
    }
    if (asked.q) solution.q = bellman::PairValues(Given(), asked.gamma, solution.values, job_);
    if (asked.occupancy) {
      AddOccupancy(solution, [&](const bellman::Choices& choices) {
        return ExpectedVisits(model_.dynamics, choices, Start(), asked.gamma, monitor_);
      });
    }
    return solution;
  }

  absl::StatusOr<Solution> operator()(const Average& asked) {
    ASSIGN_OR_RETURN(Solution solution, SolveAverage(WithoutWeights(), monitor_));
    if (!model_.start.empty()) solution.gain = StartValue(model_.start, solution.gains);
    if (asked.q) {
      solution.q = bellman::PairValues(Given(), 1, solution.values, job_);
      for (int32_t s = 0; s < model_.dynamics.states(); ++s) {
        for (const uint32_t pair : model_.dynamics.pairs(s)) solution.q[pair] -= solution.gains[s];
      }
    }
    if (asked.occupancy) {
      AddOccupancy(solution, [&](const bellman::Choices& choices) {
        return StationaryShares(model_.dynamics, choices, Start(), monitor_);
      });
    }
    return solution;
  }

  absl::StatusOr<Solution> operator()(const Horizon& asked) {
    Array<double> next(asked.terminal_values.begin(), asked.terminal_values.end());
    next.resize(model_.dynamics.states(), 0);
    if (sign_ < 0) Negate(next);
    Solution solution =
        SolveHorizon(Cheapest(), asked.gamma, asked.horizon, asked.stages, next, monitor_);
    if (asked.q) solution.q = bellman::PairValues(Given(), asked.gamma, next, job_);
    return solution;
  }

  absl::StatusOr<Solution> operator()(const Reach& asked) {
    return SolveReach(model_, asked, weights_, sign_, monitor_);
  }
  absl::StatusOr<Solution> operator()(const RewardUntil& asked) {
    return SolveRewardUntil(model_, asked, weights_, sign_, monitor_);
  }

 private:
  Problem Given() {
    if (sign_ < 0 && negated_.empty()) Negate(negated_ = model_.reward);
    return {model_.dynamics, sign_ < 0 ? negated_ : model_.reward, weights_};
  }
  Problem WithoutWeights() {
    return weights_.empty() ? Given() : chain_.emplace(bellman::ChainOf(Given(), job_)).problem();
  }
  // A policy that leaves out half of the pairs is quicker to back up as a chain.
  Problem Cheapest() {
    const size_t unused = std::ranges::count(weights_, 0);
    return 2 * unused >= weights_.size() ? WithoutWeights() : Given();
  }

  Array<double> Start() const {
    const int32_t states = model_.dynamics.states();
    return model_.start.empty() ? Array<double>(states, 1.0 / states) : model_.start;
  }
  void AddOccupancy(Solution& solution,
                    absl::FunctionRef<Occupancy(const bellman::Choices&)> find) const {
    Occupancy occupancy = Occupancy::Unknown(solution.values.size());
    if (!monitor_.OutOfTime())
      monitor_.Interruptibly([&] { occupancy = find({solution.policy, weights_}); });
    solution.occupancy = std::move(occupancy.states);
    solution.occupancy_error = occupancy.error;
    if (occupancy.settled) return;
    solution.stop_reason =
        monitor_.OutOfTime() ? engine::StopReason::kTimeLimit : engine::StopReason::kStalled;
  }

  const Model& model_;
  const View<double> weights_;
  const double sign_;
  engine::Monitor& monitor_;
  Job& job_;
  Array<double> negated_;
  std::optional<bellman::Derived> chain_;
};

int32_t StagesOf(const Criterion& criterion) {
  if (const auto* horizon = std::get_if<Horizon>(&criterion); horizon && horizon->stages)
    return horizon->horizon;
  const auto* reach = std::get_if<Reach>(&criterion);
  return reach && reach->stages ? *reach->horizon : 1;
}

// The mean is summed in extended precision, and rounded once.
void AddStart(const Model& model, Solution& solution) {
  solution.start_value = StartValue(model.start, solution.values);
  if (!solution.start_value) return;
  double error = solution.error_bound;
  if (!solution.errors.empty()) {
    const double rounding = 2 * numeric::kUnitRoundoff * std::abs(*solution.start_value);
    error =
        std::min(error, *StartValue(model.start, solution.errors) * numeric::kOutward + rounding);
  }
  solution.start_error_bound = error;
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

double SolveBytes(const Model& model, int32_t stages) {
  const Dynamics& dynamics = model.dynamics;
  return (200 + 12.0 * stages) * dynamics.states() +
         24.0 * static_cast<double>(dynamics.pair_count()) +
         18.0 * static_cast<double>(dynamics.rows.column.size());
}

absl::StatusOr<Solution> Solve(const Model& model, const Query& query, engine::Monitor& monitor) {
  // Without a discount, the solve works on copies of parts of the model.
  const auto* const discounted = std::get_if<Discounted>(&query.criterion);
  const bool in_place =
      discounted ? discounted->gamma < 1 : std::holds_alternative<Horizon>(query.criterion);
  RETURN_IF_ERROR(ReserveMemory("the solve",
                                (in_place ? 1 : 2) * SolveBytes(model, StagesOf(query.criterion))));
  Array<double> weights;
  if (query.policy != nullptr) {
    ASSIGN_OR_RETURN(weights, PairWeights(*query.policy, model));
  }
  const bool negate = query.policy == nullptr && query.minimize;
  ASSIGN_OR_RETURN(
      Solution solution,
      std::visit(Maximiser(model, weights, negate ? -1 : 1, monitor), query.criterion));
  if (negate) {
    for (Array<double>* column : {&solution.values, &solution.q, &solution.gains}) Negate(*column);
    if (solution.gain) solution.gain = 0 - *solution.gain;
  }
  if (query.policy != nullptr) solution.policy.clear();
  numeric::ForEach(solution.policy.size(), monitor.job(), [&](size_t i) {
    int32_t& pair = solution.policy[i];
    pair = pair < 0 ? -1 : model.action[pair];
  });
  if (solution.gains.empty()) AddStart(model, solution);
  monitor.Proved(solution.error_bound, solution.tolerance);
  solution.TakeCounts(monitor);
  return solution;
}

absl::StatusOr<Solution> Solve(const Model& model, const Query& query, Job& job) {
  engine::Monitor monitor({}, job);
  return Solve(model, query, monitor);
}

}  // namespace markval::criteria
