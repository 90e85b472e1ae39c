// The average reward. For any v and d = Tv - v, every state's best gain lies between min d and
// max d (Odoni 1969), and the greedy policy earns at least min d. An episode that has ended is a
// state with d = 0. The same holds within any set of states that cannot be left.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "server/core/solve/criteria.h"
#include "server/core/solve/relaxation.h"

namespace markval {
namespace {

// Refuses a problem once the residual proves that two classes of states differ in gain: one that
// the greedy policy keeps to earns more than another, which no policy can leave.
class GainCheck {
 public:
  GainCheck(const Dynamics& dynamics, const Spaces& spaces, Job& job)
      : dynamics_(dynamics),
        spaces_(spaces),
        graph_(dynamics, job),
        traps_(graph_.ClosedClasses(graph_.AllPairs())) {}

  absl::Status Check(const Relaxation& relaxation, double margin) const {
    Flags chosen(dynamics_.pair_count(), 0);
    for (const int32_t pair : relaxation.choice()) {
      if (pair >= 0) chosen[pair] = 1;
    }
    Class worst;
    Class best;
    // Termination is a class too, which some state may be unable to avoid, or to reach.
    if (!dynamics_.termination.empty()) worst = best = Class{.excess = {0, 0}};
    for (const Class& trap : Survey(traps_, relaxation)) {
      if (worst.excess.low == kInfinity || trap.excess.high < worst.excess.high) worst = trap;
    }
    for (const Class& kept : Survey(graph_.ClosedClasses(chosen), relaxation)) {
      if (best.excess.low == kInfinity || kept.excess.low > best.excess.low) best = kept;
    }
    if (!(best.excess.low - worst.excess.high > margin)) return absl::OkStatus();
    return Error(kNoAnswer,
                 "the average reward depends on where one starts: {} and {} differ by at least "
                 "{:.3g} a step; solve each class of states alone, or use a discount",
                 Name(best), Name(worst), best.excess.low - worst.excess.high);
  }

 private:
  struct Class {
    int32_t first = -1;
    int32_t size = 0;
    Residual excess;
  };

  static std::vector<Class> Survey(const Components& components, const Relaxation& relaxation) {
    std::vector<Class> classes(components.count);
    for (auto state = static_cast<int32_t>(components.of.size()); state-- > 0;) {
      if (components.of[state] < 0) continue;
      Class& own = classes[components.of[state]];
      const double excess = relaxation.Excess(state);
      own = {state, own.size + 1, own.excess + Residual{excess, excess}};
    }
    return classes;
  }

  std::string Name(const Class& one) const {
    if (one.first < 0) return "an episode that has ended";
    return fmt::format("the class of {} ({} in all)", spaces_.Name(one.first), one.size);
  }

  const Dynamics& dynamics_;
  const Spaces& spaces_;
  const Graph graph_;
  const Components traps_;
};

// The size of a policy's smallest reward other than 0, which gives a gain near zero its scale.
double LeastPay(const Problem& problem, View<int32_t> choice) {
  double least = kInfinity;
  for (const int32_t pair : choice) {
    if (pair >= 0 && problem.reward[pair] != 0)
      least = std::min(least, std::abs(problem.reward[pair]));
  }
  return least == kInfinity ? 0 : least;
}

}  // namespace

absl::StatusOr<Solution> SolveAverage(const Problem& problem, const Spaces& spaces,
                                      Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  Relaxation relaxation(problem, monitor);
  Array<double>& bias = relaxation.values();
  std::optional<GainCheck> check;
  Solution solution;
  for (int step = 0;; ++step) {
    const Residual residual = relaxation.Measure(1e-4 * solution.tolerance);
    const double radius = residual.Radius(dynamics);
    solution.gain = dynamics.leaks ? 0 : residual.middle();
    solution.error_bound = (radius + residual.rounding) * (1 + 4 * kUnitRoundoff);
    solution.tolerance = monitor.Tolerance(
        residual.rounding, std::max(residual.norm(), LeastPay(problem, relaxation.choice())));
    monitor.Proved(solution.error_bound, solution.tolerance);
    // The bias has no bound of its own, and its error can be many times the gain's.
    const double goal = std::max(1e-3 * solution.tolerance, residual.rounding);
    if (radius <= goal) break;
    if (step > 1 && solution.error_bound > solution.tolerance) {
      if (!check) check.emplace(dynamics, spaces, monitor.job());
      RETURN_IF_ERROR(check->Check(relaxation, 2 * residual.rounding + solution.tolerance));
    }
    if (!relaxation.Step([&](int32_t /*state*/) { return -*solution.gain; }, radius, goal)) {
      solution.stop_reason = monitor.OutOfTime() ? StopReason::kTimeLimit : StopReason::kStalled;
      break;
    }
    for (const double first = dynamics.leaks ? 0 : bias[0]; double& value : bias) value -= first;
  }
  if (solution.error_bound <= solution.tolerance) {
    solution.stop_reason = StopReason::kConverged;
  } else if (solution.stop_reason == StopReason::kConverged) {
    solution.stop_reason = StopReason::kRounding;
  }
  solution.values = std::move(bias);
  solution.policy = relaxation.choice();
  return solution;
}

}  // namespace markval
