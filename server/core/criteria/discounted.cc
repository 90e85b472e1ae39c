// The discounted criterion. With d = Tv - v and k = gamma / (1 - gamma), the true values lie
// between Tv + k min d and Tv + k max d (MacQueen 1966), where 0 counts among d if mass can leak.

#include "server/core/criteria/discounted.h"

#include <cmath>
#include <utility>

#include "server/core/engine/engine.h"
#include "server/core/engine/ranks.h"

namespace markval::criteria {
namespace {

using engine::StopReason;
using numeric::Change;
using Wide = long double;

Wide WidePairValue(const bellman::Problem& problem, double gamma, View<double> v, uint32_t pair) {
  const SparseRows& rows = problem.dynamics.rows;
  Wide future = 0;
  Wide total = problem.dynamics.ending(pair);
  for (const uint32_t entry : rows.entries(problem.dynamics.row(pair))) {
    future += Wide{rows.value[entry]} * v[rows.column[entry] + problem.dynamics.shift(pair)];
    total += rows.value[entry];
  }
  return problem.reward[pair] + gamma * future / total;
}

// The residual of `v` from a slow backup in extended precision, and its greedy policy.
Change WideResidual(const bellman::Problem& problem, double gamma, View<double> v,
                    Array<int32_t>& policy, Job& job) {
  const Dynamics& dynamics = problem.dynamics;
  return job.Sum(
      v.size(), numeric::Grain(v.size(), dynamics.transitions), [&](size_t begin, size_t end) {
        Change part;
        for (size_t state = begin; state < end; ++state) {
          Wide best = dynamics.terminal(state) ? 0 : -HUGE_VALL;
          Wide mean = 0;
          Wide weight = 0;
          for (const uint32_t pair : dynamics.pairs(state) | std::views::reverse) {
            const Wide value = WidePairValue(problem, gamma, v, pair);
            if (!problem.control()) {
              mean += problem.weights[pair] * value;
              weight += problem.weights[pair];
            } else if (value >= best - 2 * numeric::kUnitRoundoff * std::abs(v[state])) {
              policy[state] = static_cast<int32_t>(pair);
            }
            best = std::max(best, value);
          }
          const auto excess = static_cast<double>((weight > 0 ? mean / weight : best) - v[state]);
          part = part + Change{excess, excess, std::abs(v[state])};
        }
        return part;
      });
}

// The allowance for rounding is for the worst case, and many times what happens. Where it stands in
// the way, a wider backup may prove more of the same values. A bound holds only for the policy of
// the backup that proved it.
void Sharpen(const bellman::Problem& problem, double gamma, double rounding, Solution& solution,
             Job& job) {
  constexpr double kWider = std::numeric_limits<Wide>::epsilon() / (2 * numeric::kUnitRoundoff);
  Array<int32_t> policy = solution.policy;
  const Change wide = WideResidual(problem, gamma, solution.values, policy, job);
  const double miss = wide.norm() + 2 * kWider * rounding + problem.reward_error +
                      4 * numeric::kUnitRoundoff * wide.magnitude;
  const double bound = (miss / (1 - gamma) + rounding) * numeric::kOutward;
  if (!(bound < solution.error_bound)) return;
  solution.error_bound = bound;
  solution.policy = std::move(policy);
}

Change Extremes(View<double> numbers, const engine::Monitor& monitor) {
  const auto extremes = [&](size_t begin, size_t end) {
    return numeric::Compare(nullptr, &numbers[begin], end - begin);
  };
  return Join(monitor.job().Sum(numbers.size(), numeric::Grain(numbers.size(), 0), extremes),
              monitor);
}

// What a residual proves about Tv + centre.
class Proof {
 public:
  Proof(const bellman::Operator& bellman, double gamma, const bellman::Residual& residual)
      : leaks_(bellman.leaks()),
        gamma_(gamma),
        radius_(k() * residual.Radius(leaks_)),
        centre_(leaks_ ? 0 : k() * residual.middle()),
        magnitude_(residual.magnitude + std::abs(centre_)),
        // This covers the shifted values too, so that the bound also holds for rows whose sums miss
        // 1 in their last bits.
        rounding_(residual.rounding +
                  (leaks_ ? 0 : numeric::RelativeRounding(bellman.terms())) * std::abs(centre_)) {}

  double centre() const { return centre_; }
  double rounding() const { return rounding_; }
  // For those values, once they have been `moved` by at most so much.
  double Bound(double moved = 0) const { return (radius_ + moved + floor()) * numeric::kOutward; }
  double Tolerance(const engine::Monitor& monitor) const {
    return monitor.Tolerance(floor(), magnitude_);
  }
  // The radius of a residual that would prove `tolerance`, or 0 if none would.
  double Goal(double tolerance) const {
    const double room = tolerance / (numeric::kOutward * numeric::kOutward) - floor();
    return room <= 0 ? 0 : gamma_ > 0 ? room / k() : HUGE_VAL;
  }

 private:
  double k() const { return gamma_ / (1 - gamma_); }
  double floor() const { return rounding_ / (1 - gamma_); }

  bool leaks_;
  double gamma_, radius_, centre_, magnitude_, rounding_;
};

}  // namespace

Change RewardRange(const bellman::Problem& problem, const engine::Monitor& monitor) {
  return Extremes(problem.reward, monitor) + (problem.dynamics.leaks ? Change{0, 0} : Change());
}

// Values are kept within what the rewards allow. Clamping one brings it nearer the truth, but
// spoils the residual by which a user may check the answer. Squeezing all values evenly does not,
// unless it moves the 0 of an episode that has ended. Failing that, the solve goes on until little
// is left to clamp.
Solution SolveDiscounted(bellman::Operator& bellman, double gamma, engine::Monitor& monitor,
                         Array<double> start) {
  constexpr int kMostRounds = 4;
  constexpr double kTightening = 0.1;  // Of the goal, from round to round.
  constexpr double kLittle = 0.02;     // Of the goal.
  const bellman::Problem* const problem = bellman.problem();
  const Change rewards = problem ? RewardRange(*problem, monitor) : bellman.reward_range();
  const double least = rewards.low / (1 - gamma);
  const double most = rewards.high / (1 - gamma);
  // A tolerance that has given way to one huge value would be far too loose for the other states.
  const double wanted = monitor.Tolerance(0, 0);

  engine::Engine engine(monitor, {.breaks_ties = true});
  Solution solution{.values = std::move(start)};
  for (int round = 0;; ++round) {
    const auto target = [&](const bellman::Residual& residual) {
      const Proof proof(bellman, gamma, residual);
      monitor.Proved(proof.Bound(), proof.Tolerance(monitor));
      return proof.Goal(wanted) * std::pow(kTightening, round);
    };
    engine::Engine::Result result = engine.Run(bellman, gamma, std::move(solution.values), target);
    const Proof proof(bellman, gamma, result.residual);
    solution.values = std::move(result.backed_up);
    solution.tolerance = proof.Tolerance(monitor);

    const Change found = Extremes(solution.values, monitor);
    const double shift = proof.centre();
    const double under = std::max(least - found.low - shift, 0.0);
    const double over = std::max(found.high + shift - most, 0.0);
    // The squeeze takes `slope` of each value's distance from a pivot, and so moves it by `moved`.
    const double pivot = bellman.leaks() ? 0
                         : over == 0     ? most
                                         : least + (most - least) * under / (under + over);
    double slope = std::fmax(under / (pivot - least), over / (most - pivot));
    double moved = slope * std::max(pivot - least + under, most + over - pivot) * numeric::kOutward;
    if (!(proof.Bound(moved) <= wanted)) slope = moved = 0;
    const double clamped = slope > 0 ? 0 : std::max(under, over);
    if (result.stop_reason == StopReason::kConverged && round + 1 < kMostRounds &&
        clamped > kLittle * (1 - gamma) * wanted && !monitor.OutOfTime())
      continue;

    solution.error_bound = proof.Bound(moved);
    numeric::ForEach(solution.values.size(), monitor.job(), [&](size_t s) {
      const double value = solution.values[s] + shift;
      solution.values[s] =
          std::clamp(slope > 0 ? value - slope * (value - pivot) : value, least, most);
    });
    solution.policy = bellman.choice();
    if (result.stop_reason == StopReason::kRounding && problem != nullptr)
      Sharpen(*problem, gamma, proof.rounding(), solution, monitor.job());
    solution.Conclude(monitor, result.stop_reason == StopReason::kStalled ? StopReason::kStalled
                                                                          : StopReason::kRounding);
    return solution;
  }
}

}  // namespace markval::criteria
