#include "server/core/pomdp/solve_pomdp.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/pomdp/upper_bound.h"

namespace markval::pomdp {
namespace {

// The beliefs of some episodes, the latest steps first. Each follows the lower bound's policy, and
// some of the time a guide: the upper bound, or the best action in the hidden state (Shani, Brafman
// and Shimony 2007).
std::vector<Point> Explore(const Problem& problem, const LowerBound& lower, const UpperBound& upper,
                           size_t count, uint64_t& seed) {
  const int32_t steps = problem.horizon > 0
                            ? problem.horizon
                            : static_cast<int32_t>(std::min(2 / problem.rate(), 100.0));
  std::vector<std::pair<int32_t, Point>> seen;
  while (seen.size() < count && !problem.monitor.OutOfTime()) {
    Episode episode(problem.pomdp, problem.start, ++seed);
    const double guided = seed % 3 == 0 ? 0.1 : std::min(1.0, 2 * episode.Uniform());
    const double random = seed % 3 == 0 ? 0.5 : seed % 2 == 0 ? 0.2 : 0.02;
    for (int32_t step = 0, stage = 0; step < steps; ++step, stage = problem.Next(stage)) {
      problem.monitor.job().PollAt(seen.size());
      seen.push_back({step, {episode.belief(), stage}});
      if (episode.Over() || problem.monitor.OutOfTime()) break;
      const double drawn = episode.Uniform() / guided;
      episode.Step(drawn >= 1       ? lower.Action(episode.belief(), stage)
                   : drawn < random ? static_cast<int32_t>(episode.Uniform() * problem.actions)
                   : seed % 3 == 1  ? upper.Action({{episode.state()}, {1}}, stage)
                                    : upper.Action(episode.belief(), stage));
    }
  }
  std::ranges::stable_sort(seen, std::greater(), &std::pair<int32_t, Point>::first);
  std::vector<Point> points;
  for (auto& [step, point] : seen) {
    if (points.empty() || points.back().belief != point.belief) points.push_back(std::move(point));
  }
  return points;
}

// What one bound has lately gained for its work.
class Yield {
 public:
  void Add(double gain, double work) {
    gain_ = 0.7 * gain_ + gain;
    work_ = 0.7 * work_ + work;
  }
  double rate() const { return (gain_ + 1e-300) / (work_ + 1); }

 private:
  double gain_ = 0;
  double work_ = 0;
};

// The most that rounding, and mixtures that miss their beliefs, can have moved either bound.
double Allowance(const Problem& problem) {
  const auto [least, most] = std::ranges::minmax(problem.pomdp.reward);
  const double steps = problem.horizon == 0
                           ? 1 / (1 - problem.gamma)
                           : std::min<double>(problem.horizon, 1 / (1 - problem.gamma));
  const double terms = 3.0 * problem.states + problem.pomdp.sensor->observations.size() + 16;
  return (0x1p-52 * terms + 2 * Hull::kNegligibleShare) * std::max(-least, most) * steps * steps;
}

// The action values if the state could be seen, with their error added.
absl::StatusOr<Array<double>> FullyObserved(const Problem& problem) {
  if (problem.horizon > 0) return Array<double>();
  ASSIGN_OR_RETURN(
      criteria::Solution seen,
      criteria::Solve(problem.pomdp,
                      {criteria::Discounted{problem.gamma, /*q=*/true}, nullptr, problem.sign < 0},
                      problem.monitor.job()));
  for (double& q : seen.q) q = problem.sign * q + seen.error_bound;
  return std::move(seen.q);
}

}  // namespace

absl::StatusOr<PomdpSolution> Solve(const Model& pomdp, const BoundsQuery& query,
                                    engine::Monitor& monitor) {
  // The default tolerance gives way to rounding, but never so far that three digits are not proven.
  constexpr double kDefaultTolerance = 1e-3;
  constexpr double kAllowances = 20;
  const Problem problem{pomdp, query.gamma, query.horizon.value_or(0), query.minimize ? -1.0 : 1.0,
                        monitor};
  const double allowance = Allowance(problem);
  const Sensor& sensor = *pomdp.sensor;
  const double entries = static_cast<double>(pomdp.dynamics.transitions) *
                         static_cast<double>(sensor.rows.column.size()) / sensor.rows.size();
  const double edges =
      std::min(entries, 1.0 * problem.states * problem.actions * sensor.observations.size());
  RETURN_IF_ERROR(ReserveMemory(
      "the bounds", problem.stages() * (100 * entries + 4 * edges * problem.actions +
                                        16.0 * problem.actions * sensor.observations.size() +
                                        600.0 * problem.states)));

  ASSIGN_OR_RETURN(const Array<double> seen, FullyObserved(problem));
  LowerBound lower(problem);
  UpperBound upper(problem, seen);
  const auto gap = [&] { return std::max(upper.Value() - lower.Value(problem.start, 0), 0.0); };
  const auto wanted = [&] {
    const double size = std::max({lower.Value(problem.start, 0), -upper.Value(), 0.0});
    return monitor.effort().tolerance.value_or(
        std::clamp(kDefaultTolerance * size, kDefaultTolerance,
                   std::max(kDefaultTolerance, kAllowances * allowance)));
  };
  double tolerance = wanted();
  PomdpSolution found;
  criteria::Solution& solution = found.solution;
  Yield raising, lowering;
  uint64_t seed = 0;
  // The bounds take turns, and the one that gains more gets more of the work.
  for (double credit = 0; gap() + 2 * allowance > tolerance;) {
    solution.stop_reason = monitor.OutOfTime() || lower.work() + upper.work() > query.work
                               ? engine::StopReason::kTimeLimit
                           : gap() < allowance ? engine::StopReason::kRounding
                           : !ReserveMemory("", (lower.bytes() + upper.bytes())).ok()
                               ? engine::StopReason::kStalled
                               : engine::StopReason::kConverged;
    if (solution.stop_reason != engine::StopReason::kConverged) break;
    const double before = gap();
    const double work = lower.work() + upper.work();
    const bool raise = credit >= 0;
    if (raise) {
      const size_t count = 16 + lower.size() / 2;
      std::vector<Point> points = upper.Busiest(count);
      std::ranges::move(Explore(problem, lower, upper, count, seed), std::back_inserter(points));
      lower.Improve(points, before);
    } else {
      upper.Improve(lower, before);
    }
    const double spent = lower.work() + upper.work() - work + 1;
    (raise ? raising : lowering).Add(before - gap(), spent);
    credit += raise ? -spent : spent * std::clamp(raising.rate() / lowering.rate(), 0.5, 6.0);
    tolerance = wanted();
    monitor.Spend(engine::Method::kBackup, spent);
    monitor.Proved(gap() + 2 * allowance, tolerance);
  }

  std::vector<Point> others;
  others.reserve(query.beliefs.size());
  for (const Belief& belief : query.beliefs) others.push_back({belief});
  constexpr int kMostRounds = 20;
  const double most_work = lower.work() + query.work;
  for (int round = 0; !others.empty() && round < kMostRounds && lower.work() < most_work; ++round)
    lower.Improve(others, tolerance);

  const double earned = problem.sign * (lower.Value(problem.start, 0) - allowance);
  const double possible = problem.sign * (upper.Value() + allowance);
  found.lower_bound = problem.sign > 0 ? earned : possible;
  found.upper_bound = problem.sign > 0 ? possible : earned;
  found.action = lower.Action(problem.start, 0);
  found.vectors = lower.Export(/*all=*/!others.empty());
  solution.start_value = earned;
  solution.error_bound = found.upper_bound - found.lower_bound;
  solution.tolerance = tolerance;
  solution.TakeCounts(monitor);
  return found;
}

}  // namespace markval::pomdp
