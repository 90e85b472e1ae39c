#include "server/core/criteria/solve.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/base/memory.h"
#include "server/core/bellman/derived.h"
#include "server/core/bellman/soft_operator.h"
#include "server/core/criteria/average.h"
#include "server/core/criteria/discounted.h"
#include "server/core/criteria/horizon.h"
#include "server/core/criteria/occupancy.h"
#include "server/core/criteria/robust.h"
#include "server/core/criteria/stages.h"
#include "server/core/criteria/target.h"
#include "server/core/criteria/total.h"
#include "server/core/engine/ranks.h"
#include "server/core/model/shifts.h"

namespace markval::criteria {
namespace {

using bellman::Problem;

// Without turning 0 into -0.
void Scale(Array<double>& values, double factor) {
  if (factor == 1) return;
  for (double& value : values) value = 0 + factor * value;
}

// A policy that leaves out half of the pairs is quicker to back up as a chain.
bool PrefersChain(View<double> weights, const engine::Monitor& monitor) {
  return engine::Total(2 * std::ranges::count(weights, 0) - std::ssize(weights), monitor) >= 0;
}

long double Mean(View<double> start, View<double> values) {
  long double mean = 0;
  for (size_t state = 0; state < start.size(); ++state) {
    if (start[state] > 0) mean += static_cast<long double>(start[state]) * values[state];
  }
  return mean;
}

// As StartValue, over all ranks.
std::optional<double> WholeStartValue(View<double> start, View<double> values,
                                      const engine::Monitor& monitor) {
  const long double mean = engine::Total(Mean(start, values), monitor);
  return start.empty() || std::isnan(mean) ? std::nullopt
                                           : std::optional(static_cast<double>(mean));
}

// Maximises `sign` times the rewards under each criterion, or evaluates a policy. In continuous
// time it solves the uniformised chain, and gives the answer in the model's own units.
class Maximiser {
 public:
  Maximiser(const Model& model, const Query& query, const Problem& problem, double sign,
            engine::Monitor& monitor)
      : model_(model),
        query_(query),
        dynamics_(problem.dynamics),
        reward_(problem.reward),
        weights_(problem.weights),
        rate_(model.uniform_rate),
        sign_(sign),
        monitor_(monitor),
        job_(monitor.job()) {}

  absl::StatusOr<Solution> operator()(const Discounted& asked) {
    ASSIGN_OR_RETURN(const Step step, StepOf(model_, asked.gamma));
    time_ = step.time;
    Solution solution;
    if (query_.temperature > 0) {
      bellman::SoftOperator bellman(Given(), query_.temperature, job_);
      solution = SolveDiscounted(bellman, step.gamma, monitor_, InitialValues(1));
      Array<double> unused(solution.values.size());
      bellman.Apply(step.gamma, solution.values, unused, 0);
      solution.chances = bellman.chances();
    } else if (asked.gamma < 1) {
      solution = SolveDiscounted(*OperatorOf(Cheapest(), monitor_), step.gamma, monitor_,
                                 InitialValues(1));
    } else {
      const auto names = [&](int32_t state) { return model_.spaces->Name(state); };
      ASSIGN_OR_RETURN(solution, SolveTotal(WithoutWeights(), {}, names, monitor_));
    }
    if (asked.q) solution.q = PairValues(step.gamma, solution.values, {});
    if (asked.occupancy) {
      AddOccupancy(solution, [&](const bellman::Choices& choices) {
        return ExpectedVisits(dynamics_, choices, Start(), step.gamma, monitor_);
      });
    }
    return solution;
  }

  // The rewards of a unit of time, taken as those of a step, give the gain of a unit of time.
  absl::StatusOr<Solution> operator()(const Average& asked) {
    ASSIGN_OR_RETURN(Solution solution, SolveAverage(WithoutWeights(), monitor_,
                                                     InitialValues(1 / StepOf(model_, 1)->time)));
    if (!model_.start.empty())
      solution.gain = WholeStartValue(model_.start, solution.gains, monitor_);
    if (asked.q) solution.q = PairValues(1, solution.values, solution.gains);
    if (asked.occupancy) {
      AddOccupancy(solution, [&](const bellman::Choices& choices) {
        if (!chain_) return StationaryShares(dynamics_, choices, Start(), monitor_);
        Array<int32_t> only(dynamics_.states());
        for (size_t s = 0; s < only.size(); ++s) only[s] = chain_->dynamics.FirstPair(s);
        return StationaryShares(chain_->dynamics, {only, {}}, Start(), monitor_);
      });
    }
    Scale(solution.values, StepOf(model_, 1)->time);
    Scale(solution.q, StepOf(model_, 1)->time);
    return solution;
  }

  absl::StatusOr<Solution> operator()(const Horizon& asked) {
    time_ = StepOf(model_, 1)->time;
    Array<double> next(asked.terminal_values.begin(), asked.terminal_values.end());
    next.resize(dynamics_.states(), 0);
    Scale(next, sign_);
    Solution solution = SolveHorizon(
        Cheapest(),
        {asked.horizon, asked.gamma, asked.stages, rate_,
         asked.relative && !monitor_.effort().tolerance ? model_.start : View<double>()},
        next, monitor_);
    if (asked.q) solution.q = PairValues(asked.gamma, next, {});
    return solution;
  }

  absl::StatusOr<Solution> operator()(const Reach& asked) {
    return SolveReach(model_, {dynamics_, reward_, weights_}, asked, sign_, monitor_);
  }
  absl::StatusOr<Solution> operator()(const RewardUntil& asked) {
    time_ = StepOf(model_, 1)->time;
    ASSIGN_OR_RETURN(Solution solution, SolveRewardUntil(model_, Given(), asked, sign_, monitor_));
    if (!asked.occupancy) return solution;
    AddOccupancy(solution, [&](const bellman::Choices& choices) {
      Array<double> weights(dynamics_.pair_count(), 0);
      for (int32_t s = 0; s < dynamics_.states(); ++s) {
        if (!asked.target[s])
          choices.ForEach(dynamics_, s, [&](uint32_t k, double w) { weights[k] = w; });
      }
      Occupancy visits = ExpectedVisits(dynamics_, {{}, weights}, Start(), 1, monitor_);
      for (int32_t s = 0; s < dynamics_.states(); ++s)
        visits.states[s] = asked.target[s] ? 0 : visits.states[s];
      return visits;
    });
    return solution;
  }

 private:
  Array<double> InitialValues(double scale) const {
    Array<double> values(query_.initial_values.begin(), query_.initial_values.end());
    Scale(values, sign_ * scale);
    return values;
  }

  Problem Given() {
    const double factor = sign_ * time_;
    if (factor != 1 && scaled_.empty()) {
      scaled_.resize(reward_.size());
      numeric::ForEach(scaled_.size(), job_,
                       [&](size_t k) { scaled_[k] = 0 + factor * reward_[k]; });
    }
    return {dynamics_, factor == 1 ? reward_ : scaled_, weights_};
  }

  // Less the `gains`, if there are any. In continuous time, an action is kept until the state
  // changes.
  Array<double> PairValues(double gamma, View<double> v, View<double> gains) {
    const Problem given = Given();
    Array<double> q = bellman::PairValues(given, gamma, v, job_);
    numeric::ForEach(v.size(), job_, [&](size_t s) {
      const double gain = gains.empty() ? 0 : gains[s];
      for (const uint32_t pair : dynamics_.pairs(s)) {
        q[pair] -= gain;
        if (rate_ == 0) continue;
        const int32_t shift = dynamics_.shift(pair);
        const bellman::Onward onward(dynamics_.rows, dynamics_.row(pair), s - shift,
                                     v.data() + shift);
        const bool never_leaves = gamma * onward.stay == 1;
        if (!never_leaves) q[pair] = onward.Value(given.reward[pair] - gain, gamma);
      }
    });
    return q;
  }

  Problem WithoutWeights() {
    return weights_.empty() ? Given() : chain_.emplace(bellman::ChainOf(Given(), job_)).problem();
  }
  Problem Cheapest() { return PrefersChain(weights_, monitor_) ? WithoutWeights() : Given(); }

  Array<double> Start() const { return StartOrUniform(model_); }
  void AddOccupancy(Solution& solution,
                    absl::FunctionRef<Occupancy(const bellman::Choices&)> find) const {
    Occupancy occupancy = Occupancy::Unknown(solution.values.size());
    if (!monitor_.OutOfTime())
      monitor_.Interruptibly([&] {
        occupancy = find({solution.policy, solution.chances.empty() ? weights_ : solution.chances});
      });
    Scale(occupancy.states, time_);
    solution.occupancy = std::move(occupancy.states);
    solution.occupancy_error = time_ * occupancy.error;
    if (occupancy.settled) return;
    solution.stop_reason =
        monitor_.OutOfTime() ? engine::StopReason::kTimeLimit : engine::StopReason::kStalled;
  }

  const Model& model_;
  const Query& query_;
  const Dynamics& dynamics_;
  const View<double> reward_;
  const View<double> weights_;
  const double rate_;
  const double sign_;
  engine::Monitor& monitor_;
  Job& job_;
  double time_ = 1;  // As in Step.
  Array<double> scaled_;
  std::optional<bellman::Derived> chain_;
};

int32_t StagesOf(const Criterion& criterion) {
  if (const auto* horizon = std::get_if<Horizon>(&criterion); horizon && horizon->stages)
    return static_cast<int32_t>(horizon->horizon);
  const auto* reach = std::get_if<Reach>(&criterion);
  return reach && reach->stages ? static_cast<int32_t>(*reach->horizon) : 1;
}

// Whether to solve with the shifts as they are. Written out, they let every method work, which is
// worth the memory unless that would far exceed the solve's own.
bool KeepsShifts(const Dynamics& dynamics, const Criterion& criterion, bool as_chain, Job& job) {
  constexpr double kMostEntriesOfAState = 48;
  const auto* const discounted = std::get_if<Discounted>(&criterion);
  const bool may = discounted ? discounted->gamma < 1
                              : std::holds_alternative<Average>(criterion) ||
                                    std::holds_alternative<Horizon>(criterion);
  if (!may) return false;
  if (as_chain) return true;
  const double entries = UnshiftedEntries(dynamics, job);
  return entries > kMostEntriesOfAState * dynamics.states() ||
         !ReserveMemory("", 30 * entries).ok();
}

// The mean is summed in extended precision, and rounded once.
void AddStart(const Model& model, Solution& solution, const engine::Monitor& monitor) {
  solution.start_value = WholeStartValue(model.start, solution.values, monitor);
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
  const long double mean = Mean(start, values);
  if (start.empty() || std::isnan(mean)) return std::nullopt;
  return static_cast<double>(mean);
}

absl::StatusOr<Step> StepOf(const Model& model, double gamma) {
  const double rate = model.uniform_rate;
  if (rate == 0) return Step{gamma, 1};
  const double time = 1 / (rate - std::log(gamma));
  if (gamma < 1 && rate * time >= 1) {
    return Error(kNoAnswer,
                 "beside rates of about {:.1g}, double precision cannot tell gamma from 1; ask for "
                 "the average or the total",
                 rate);
  }
  return Step{rate * time, time};
}

Array<double> StartOrUniform(const Model& model) {
  const int32_t states = model.dynamics.states();
  return model.start.empty() ? Array<double>(states, 1.0 / states) : model.start;
}

int32_t StepsOf(const Criterion& criterion) {
  const auto* const horizon = std::get_if<Horizon>(&criterion);
  const auto* const reach = std::get_if<Reach>(&criterion);
  return static_cast<int32_t>(std::ceil(horizon ? horizon->horizon
                                        : reach ? reach->horizon.value_or(0)
                                                : 0));
}

double SolveBytes(const Dynamics& dynamics, int32_t stages) {
  return (200 + 12.0 * stages) * dynamics.states() +
         (dynamics.shifted() ? 8.0 : 24.0) * static_cast<double>(dynamics.pair_count()) +
         18.0 * static_cast<double>(dynamics.rows.column.size());
}

absl::StatusOr<Solution> Solve(const Model& model, const Query& query, engine::Monitor& monitor) {
  absl::StatusOr<Array<double>> found = Array<double>();
  if (query.policy != nullptr) found = PairWeights(*query.policy, model);
  if (query.plan != nullptr && query.plan->stages() == 0) found = query.plan->Weights();
  RETURN_IF_ERROR(Agree(found.status(), monitor));
  const Array<double>& weights = *found;
  const bool absorbs = !query.absorbed.empty();
  const bool unshifts = model.dynamics.shifted() && !NeedsStages(query) && !query.uncertainty;
  // All ranks must ask this, or none.
  const bool as_chain = (unshifts || monitor.ranks() != nullptr) &&
                        PrefersChain(weights, monitor) && !weights.empty();
  absl::StatusOr<std::optional<Dynamics>> plain = std::nullopt;
  if (unshifts &&
      (absorbs || !KeepsShifts(model.dynamics, query.criterion, as_chain, monitor.job())))
    plain = Unshifted(model.dynamics, monitor.job());
  RETURN_IF_ERROR(Agree(plain.status(), monitor));
  const Dynamics& dynamics = plain->has_value() ? **plain : model.dynamics;
  // Without a discount, the solve works on copies of parts of the model.
  const auto* const discounted = std::get_if<Discounted>(&query.criterion);
  const bool in_place =
      discounted ? discounted->gamma < 1 : std::holds_alternative<Horizon>(query.criterion);
  const double bytes = (in_place ? 1 : 2) * SolveBytes(dynamics, StagesOf(query.criterion));
  RETURN_IF_ERROR(Agree(ReserveMemory("the solve", bytes), monitor));
  // For a given policy, the direction matters only to nature.
  const bool negate = query.minimize && (!query.evaluates() || query.uncertainty);
  const double sign = negate ? -1 : 1;
  const Problem given{dynamics, query.reward.empty() ? model.reward : query.reward, weights};
  const bellman::Derived closed = absorbs ? WithLoops(given, query.absorbed) : bellman::Derived();
  const Problem problem = absorbs ? closed.problem() : given;
  ASSIGN_OR_RETURN(Solution solution,
                   NeedsStages(query)  ? SolveStages(model, query, weights, sign, monitor)
                   : query.uncertainty ? SolveRobust(model, query, weights, sign, monitor)
                                       : std::visit(Maximiser(model, query, problem, sign, monitor),
                                                    query.criterion));
  if (negate) {
    for (Array<double>* column : {&solution.values, &solution.q, &solution.gains})
      Scale(*column, -1);
    if (solution.gain) solution.gain = 0 - *solution.gain;
  }
  if (query.evaluates()) solution.policy.clear();
  numeric::ForEach(solution.policy.size(), monitor.job(), [&](size_t i) {
    int32_t& pair = solution.policy[i];
    if (absorbs && pair >= 0) pair = closed.origin[pair];
    pair = pair < 0 ? -1 : model.action[pair];
  });
  if (solution.gains.empty()) AddStart(model, solution, monitor);
  monitor.Proved(solution.error_bound, solution.tolerance);
  solution.TakeCounts(monitor);
  return solution;
}

absl::StatusOr<Solution> Solve(const Model& model, const Query& query, Job& job) {
  engine::Monitor monitor({}, job);
  return Solve(model, query, monitor);
}

}  // namespace markval::criteria
