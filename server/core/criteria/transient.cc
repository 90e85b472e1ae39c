// The total reward where every policy either ends the episode or loses without limit.
//
// If some y has Ty > y, its greedy policy ends the episode and earns at least y. If some z has
// Tz < z, no policy earns more than z. Given nearly right values v, whose residual is within rho,
// let w be the values of the problem in which each pair pays its advantage under v plus 3 rho. Then
// z = v + w and y = v - w will do, and w is about 3 rho times the steps to the end, under the
// slowest of the policies that tie for best.
//
// Those steps can be astronomically many. Elimination then has a bound of its own, for a chain or
// for a policy with no ties. Otherwise y is found from below, by charging a little for each step.
// The slow policies linger on plateaus of equal values, so each plateau is merged into one state.
// That can only raise the values, and so still gives a z.

#include "server/core/criteria/transient.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "server/core/bellman/derived.h"
#include "server/core/criteria/eliminated.h"
#include "server/core/criteria/optimistic.h"
#include "server/core/engine/plain_sweeps.h"
#include "server/core/engine/relaxation.h"
#include "server/core/engine/small.h"
#include "server/core/engine/tuning.h"

namespace markval::criteria {
namespace {

using bellman::Problem;
using bellman::Residual;
using engine::Monitor;

constexpr double kMargins = 3;  // The multiple of rho above.
// The first residual is small enough for so many steps to the end.
constexpr double kUsualSteps = 1.5e3;
constexpr double kManySteps = 3e6;  // Past so many, other proofs are tried first.
constexpr double kManyMore = 64;
constexpr double kEndlessSteps = 1e13;  // The margin would be the size of the values.
constexpr double kLeastMargin = 1e-280;

double Largest(View<double> numbers) {
  return numeric::Compare(nullptr, numbers.data(), numbers.size()).norm();
}

// The work of an elimination that makes little fill, and of one that is the last resort.
double Size(const Dynamics& dynamics) {
  return static_cast<double>(dynamics.transitions + dynamics.pair_count());
}
constexpr double kWorkOfASmallChain = 3e5;
double LittleWork(const Dynamics& dynamics) { return 40 * Size(dynamics) + kWorkOfASmallChain; }
double MuchWork(const Dynamics& dynamics) { return 2000 * (Size(dynamics) + kWorkOfASmallChain); }

// Values for a problem, which can be made more exact.
class Estimate {
 public:
  Estimate(const Problem& problem, Monitor& monitor, Array<double> start = {},
           bool may_sweep = true)
      : problem_(problem),
        monitor_(monitor),
        sweeps_pay_(may_sweep && !Small() && bellman::NearlyAcyclic(problem.dynamics)),
        relaxation_(problem, monitor, sweeps_pay_) {
    constexpr double kNeverEnding = 1e30;  // Times the rewards.
    if (Small()) {
      Array<double> exact = engine::SolveSmall(problem, 1, monitor);
      if (Largest(exact) <= kNeverEnding * Largest(problem.reward)) start = std::move(exact);
    }
    if (!start.empty()) relaxation_.StartFrom(std::move(start));
  }

  // Goes on until the residual is within `goal` or rounding, or a value passes `limit`.
  void Refine(double goal, double limit = HUGE_VAL) {
    if (sweeps_pay_) {
      sweeps_pay_ = engine::SweepInPlace(problem_, goal, limit, values(), monitor_);
      relaxation_.StartFrom(std::move(values()));
    }
    relaxation_.Restart();
    for (;;) {
      residual_ = relaxation_.Measure(0);
      const double aim = std::max(goal, residual_.rounding);
      if (residual_.norm() <= aim || residual_.magnitude > limit ||
          !relaxation_.Step([](int32_t /*state*/) { return 0.0; }, residual_.norm(), aim))
        return;
    }
  }

  // Raises values that are below the true ones, and keeps them so, until each step's charge is all
  // that holds them back.
  void Rise() {
    relaxation_.BeExact();
    for (;;) {
      residual_ = relaxation_.Measure(0);
      const double charge = kMargins * std::max(residual_.rounding, kLeastMargin);
      const double miss = std::max(residual_.high - charge, charge - residual_.low);
      if (miss <= charge / 3 ||
          !relaxation_.Step([&](int32_t /*state*/) { return -charge; }, miss, charge / 3))
        return;
    }
  }

  Array<double>& values() { return relaxation_.values(); }
  const Array<int32_t>& choice() const { return relaxation_.choice(); }
  const Residual& residual() const { return residual_; }
  double rho() const { return std::max(residual_.norm() + residual_.rounding, kLeastMargin); }
  bool AtRounding() const { return residual_.norm() <= 4 * residual_.rounding; }

 private:
  bool Small() const {
    return static_cast<size_t>(problem_.dynamics.states()) <= engine::Tuning::kSmall;
  }

  const Problem problem_;
  Monitor& monitor_;
  bool sweeps_pay_;
  engine::Relaxation relaxation_;
  Residual residual_;
};

// The advantage of each pair under v, plus `bonus`.
Array<double> Advantages(const Problem& problem, View<double> v, double bonus, Job& job) {
  Array<double> advantages = bellman::PairValues(problem, 1, v, job);
  numeric::ForEach(v.size(), job, [&](size_t s) {
    for (const uint32_t pair : problem.dynamics.pairs(s)) advantages[pair] += bonus - v[s];
  });
  return advantages;
}

Residual BackUp(bellman::FiniteOperator& bellman, View<double> v, double slack, Monitor& monitor) {
  Array<double> unused(v.size());
  monitor.Spend(engine::Method::kBackup, bellman.work());
  return bellman.Apply(1, v, unused, slack);
}

// A proven z, or nothing if episodes can take over `most_steps`.
Array<double> UpperBound(const Problem& problem, Estimate& estimate, double most_steps,
                         Monitor& monitor) {
  const double bonus = kMargins * estimate.rho();
  const Array<double> reward = Advantages(problem, estimate.values(), bonus, monitor.job());
  Estimate margin({problem.dynamics, reward}, monitor);
  margin.Refine(estimate.rho() / 2, bonus * most_steps);
  Array<double> z = std::move(margin.values());
  std::ranges::transform(z, estimate.values(), z.begin(), std::plus());
  bellman::FiniteOperator bellman(problem, monitor.job());
  const Residual residual = BackUp(bellman, z, 0, monitor);
  return residual.high + residual.rounding < 0 ? z : Array<double>();
}

// The sets of states that are joined by steps between values within `flat`, under pairs that are as
// near to best.
bellman::Components Plateaus(const Problem& problem, View<double> v, double flat, Job& job) {
  const Dynamics& dynamics = problem.dynamics;
  const Array<double> advantages = Advantages(problem, v, 0, job);
  Array<int32_t> parent(v.size());  // A forest, in which no parent has a higher number.
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](int32_t s) {
    while (parent[s] != s) s = parent[s] = parent[parent[s]];
    return s;
  };
  for (int32_t state = 0; state < dynamics.states(); ++state) {
    job.PollAt(state);
    for (const uint32_t pair : dynamics.pairs(state)) {
      if (advantages[pair] < -flat || problem.reward[pair] != 0) continue;
      for (const int32_t next : dynamics.successors(pair)) {
        if (std::abs(v[next] - v[state]) > flat) continue;
        const auto [low, high] = std::minmax({root(state), root(next)});
        parent[high] = low;
      }
    }
  }
  bellman::Components plateaus{Array<int32_t>(v.size())};
  for (int32_t s = 0; s < dynamics.states(); ++s)
    plateaus.of[s] = parent[s] == s ? plateaus.count++ : plateaus.of[parent[s]];
  return plateaus;
}

// A proven z from the problem with its plateaus merged, or nothing. The merged problem's own values
// may show wider plateaus, so this recurs.
Array<double> MergedUpperBound(const Problem& problem, View<double> v, double flat, int merges,
                               Monitor& monitor) {
  const Dynamics& dynamics = problem.dynamics;
  const bellman::Components plateaus = Plateaus(problem, v, flat, monitor.job());
  if (plateaus.count == dynamics.states() || merges == 0 || monitor.OutOfTime()) return {};
  // A pair that stays on its plateau and gains nothing cannot lift a z that is level there.
  Flags matters(dynamics.pair_count());
  Array<double> start(plateaus.count, -HUGE_VAL);
  for (int32_t s = 0; s < dynamics.states(); ++s) {
    const auto leaves = [&](int32_t next) { return plateaus.of[next] != plateaus.of[s]; };
    for (const uint32_t pair : dynamics.pairs(s)) {
      matters[pair] = problem.reward[pair] + problem.reward_error > 0 ||
                      dynamics.ending(pair) > 0 ||
                      std::ranges::any_of(dynamics.successors(pair), leaves);
    }
    start[plateaus.of[s]] = std::max(start[plateaus.of[s]], v[s]);
  }
  const bellman::Derived merged =
      bellman::Quotient(problem, plateaus, {.allowed = matters, .skip_loops = true}, monitor.job());
  Estimate estimate(merged.problem(), monitor, std::move(start), /*may_sweep=*/false);
  estimate.Rise();
  Array<double> level =
      MergedUpperBound(merged.problem(), estimate.values(), flat, merges - 1, monitor);
  if (level.empty() && !monitor.OutOfTime())
    level = UpperBound(merged.problem(), estimate, kManySteps * kManyMore, monitor);
  Array<double> z(level.empty() ? 0 : v.size());
  for (size_t s = 0; s < z.size(); ++s) z[s] = level[plateaus.of[s]];
  return z;
}

// If every reward is at most c times its chance of ending the episode, so is every total; and
// likewise from below.
numeric::Change RangeOf(const Problem& problem) {
  if (problem.reward_error > 0) return {-HUGE_VAL, HUGE_VAL};
  numeric::Change range;
  for (size_t pair = 0; pair < problem.reward.size(); ++pair) {
    const double ratio = problem.reward[pair] / problem.dynamics.ending(pair);
    range.low = ratio < range.low ? ratio : range.low;
    range.high = ratio > range.high ? ratio : range.high;
  }
  return range;
}

// Looks for a y and a z that are close.
class Enclosure {
 public:
  Enclosure(const Problem& problem, double allowance, Monitor& monitor, Array<double> start)
      : problem_(problem),
        allowance_(allowance),
        monitor_(monitor),
        estimate_(problem, monitor, std::move(start)),
        bellman_(problem, monitor.job()),
        lower_(bellman_.size(), -HUGE_VAL),
        upper_(bellman_.size(), HUGE_VAL) {}

  Totals Solve() && {
    for (double goal = allowance_ / (kMargins * kUsualSteps);;) {
      estimate_.Refine(goal);
      TryMargin(kManySteps);
      // With so many steps, no residual would be small enough.
      if (Enough() || estimate_.AtRounding() || estimate_.residual().norm() > goal ||
          error_ == HUGE_VAL)
        break;
      goal = estimate_.rho() * allowance_ / error_ / 4;
    }
    if (!Enough() && bellman_.chooses()) {
      auto exact =
          EliminatePolicies(problem_, estimate_.choice(), LittleWork(problem_.dynamics), monitor_);
      // With no allowance, it is small values that need their digits.
      if (exact && (allowance_ == 0 || Largest(exact->errors) < error_)) return *std::move(exact);
    }
    const bool slow = error_ > kMargins * estimate_.rho() * kUsualSteps * kManyMore;
    if (!Enough() && slow && bellman_.chooses()) TryPlateaus();
    if (!Enough() && slow && !estimate_.AtRounding()) estimate_.Refine(0);
    if (!Enough() && error_ > kMargins * estimate_.rho() * kManySteps) TryMargin(kEndlessSteps);

    Totals totals{std::move(estimate_.values()), std::move(upper_), std::move(policy_),
                  error_ > allowance_ && !estimate_.AtRounding()};
    if (totals.policy.empty()) totals.policy = estimate_.choice();
    for (size_t s = 0; s < lower_.size(); ++s) {
      const double upper = totals.errors[s];
      double& value = totals.values[s];
      assert(lower_[s] <= upper);
      value = slow && std::isfinite(upper - lower_[s]) ? (lower_[s] + upper) / 2
                                                       : std::clamp(value, lower_[s], upper);
      totals.errors[s] = std::max(upper - value, value - lower_[s]) * numeric::kOutward;
    }
    return totals;
  }

 private:
  bool Enough() const { return error_ <= allowance_ || monitor_.OutOfTime(); }

  void TryMargin(double most_steps) {
    if (monitor_.OutOfTime()) return;
    Array<double> bound = UpperBound(problem_, estimate_, most_steps, monitor_);
    if (bound.empty()) return;
    TakeUpper(bound);
    const Array<double>& v = estimate_.values();
    for (size_t s = 0; s < v.size(); ++s) bound[s] = v[s] - (bound[s] - v[s]);
    TryLower(bound);
  }

  void TryPlateaus() {
    const numeric::Change range = RangeOf(problem_);
    const double rounding = 2 * numeric::RelativeRounding(problem_.dynamics.terms);
    TakeUpper(Array<double>(upper_.size(), range.high + rounding * std::abs(range.high)));
    Estimate rising(
        problem_, monitor_,
        std::isfinite(range.low) ? Array<double>(lower_.size(), range.low) : estimate_.values(),
        /*may_sweep=*/false);
    rising.Rise();
    TryLower(rising.values());
    // A plateau's edge must cost more than the margin of the steps that return from it. These are
    // in units of rho.
    constexpr int kMostMerges = 6;
    for (const double flat : {1e4, 3e5}) {
      if (Enough()) return;
      TakeUpper(
          MergedUpperBound(problem_, rising.values(), flat * rising.rho(), kMostMerges, monitor_));
    }
  }

  void TakeUpper(View<double> z) {
    for (size_t s = 0; s < z.size(); ++s) upper_[s] = std::min(upper_[s], z[s]);
    error_ = numeric::Compare(lower_.data(), upper_.data(), upper_.size()).high / 2;
  }

  // Keeps a y, with the policy that earns it, if it is proven and the best yet.
  void TryLower(const Array<double>& y) {
    const double slack = estimate_.residual().rounding / 4;
    const Residual residual = BackUp(bellman_, y, slack, monitor_);
    if (!(residual.low - residual.rounding - slack > 0)) return;
    if (!policy_.empty() && numeric::Compare(lower_.data(), y.data(), y.size()).sum < 0) return;
    lower_ = y;
    policy_ = bellman_.choice();
    TakeUpper({});
  }

  const Problem& problem_;
  const double allowance_;
  Monitor& monitor_;
  Estimate estimate_;
  bellman::FiniteOperator bellman_;
  Array<double> lower_;
  Array<double> upper_;
  Array<int32_t> policy_;
  double error_ = HUGE_VAL;  // Half of the widest gap between the two.
};

void KeepInRange(const Problem& problem, Totals& totals) {
  const numeric::Change range = RangeOf(problem);
  const double relative = 2 * numeric::RelativeRounding(problem.dynamics.terms);
  for (size_t s = 0; s < totals.values.size(); ++s) {
    const double value = totals.values[s] = std::clamp(totals.values[s], range.low, range.high);
    totals.errors[s] = std::min(totals.errors[s], (range.high - range.low) * (1 + relative)) +
                       relative * std::abs(value);
  }
}

}  // namespace

Totals SolveTransient(const Problem& problem, double allowance, View<double> guess,
                      Monitor& monitor) {
  // Elimination comes first for a chain that is small or has two successors to a state, if it makes
  // little fill. It gets more work where the residual proves few digits.
  constexpr int32_t kSmallChain = 4096;
  constexpr double kFewDigits = 1e-7;
  const Dynamics& dynamics = problem.dynamics;
  const bool chain = !dynamics.HasChoices();
  Totals best;
  const auto error = [&] { return best.values.empty() ? HUGE_VAL : Largest(best.errors); };
  const auto consider = [&](std::optional<Totals> totals) {
    if (totals && (best.values.empty() || Largest(totals->errors) < error()))
      best = *std::move(totals);
  };
  if (chain &&
      (dynamics.states() <= kSmallChain || dynamics.transitions <= 2 * dynamics.pair_count()))
    consider(Eliminate(problem, LittleWork(dynamics), monitor));
  const bool eliminated = !best.values.empty();
  Array<double> start = eliminated ? best.values : Array<double>(guess.begin(), guess.end());
  bool enough = eliminated && error() <= allowance;
  if (start.empty() && std::cmp_greater(dynamics.states(), engine::Tuning::kSmall)) {
    const double outward = 1 + 2 * numeric::RelativeRounding(dynamics.terms);
    Totals swept =
        SweepOptimistically(problem, allowance, outward * RangeOf(problem).norm(), monitor);
    if (!swept.errors.empty()) {
      best = std::move(swept);
      enough = allowance == 0 || error() <= allowance;
    } else if (bellman::NearlyAcyclic(dynamics)) {
      start = std::move(swept.values);
    }
  }
  if (!enough) consider(Enclosure(problem, allowance, monitor, std::move(start)).Solve());
  if (chain && !eliminated && error() > std::max(allowance, kFewDigits * Largest(best.values)) &&
      !monitor.OutOfTime())
    consider(Eliminate(problem, MuchWork(dynamics), monitor));
  KeepInRange(problem, best);
  return best;
}

}  // namespace markval::criteria
