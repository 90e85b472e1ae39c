// Optimistic value iteration (Hartmanns and Kaminski 2020), with rounding directed outward. Where
// all rewards have one sign, the totals are the fixed point of T that is nearest to zero. So sweeps
// from zero stay on the near side of it. Once they have slowed, a guess is made a little beyond
// them, and swept too. It is on the far side as soon as a whole sweep moves no value outward.
//
// Nothing cancels, so each rounding is relative to its own state's value.

#include "server/core/criteria/optimistic.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/core/bellman/components.h"
#include "server/core/engine/plain_sweeps.h"
#include "server/core/engine/tuning.h"
#include "server/core/numeric/kernels.h"
#include "server/core/numeric/rounding.h"

namespace markval::criteria {
namespace {

using engine::Tuning;

constexpr double kUnderflow = 1e-280;  // Covers all that is lost to it.
// Of the tolerance. Relative errors add up along a chain of components.
constexpr double kLargestShare = 0.02;
constexpr double kWave = 0.003;  // The least share of the states that one crosses in a round.
constexpr size_t kMostFollowed = 8;
// Of the largest reward. With an allowance, smaller totals get only the accuracy of that much.
constexpr double kNegligible = 1e-15;
constexpr double kRoundingsOfNoAllowance = 1e4;
constexpr double kLeastRoundings = 1e3;  // A guess any closer would seldom be proven.

class Sweeps {
 public:
  struct Moves {
    double sum = 0;
    double outward = 0;  // The most, as a share of the new value or of a negligible one.
    double magnitude = 0;
  };

  Sweeps(const bellman::Problem& problem, double negligible, double largest,
         engine::Monitor& monitor)
      : problem_(problem),
        negligible_(negligible),
        largest_(largest),
        monitor_(monitor),
        two_ways_(!bellman::NearlyAcyclic(problem.dynamics)) {}

  int count() const { return count_; }

  // Sweeps with each backup multiplied by `factor`. If it `may_follow` the policy, it first does
  // that for about as much work, which gains far more where there are many choices.
  Moves Round(double factor, bool may_follow, Totals& totals) {
    const Dynamics& dynamics = problem_.dynamics;
    const size_t choices = dynamics.pair_count() / dynamics.states();
    const bool follows = may_follow && choices > 1 && count_ > 0;
    for (size_t i = 0; follows && i < RoundUp(std::min(choices, kMostFollowed), 2); ++i) {
      Sweep(factor, totals, [&](int32_t s) { return std::views::single(totals.policy[s]); });
      monitor_.Spend(engine::Method::kPlainSweeps,
                     engine::SweepWork(problem_) / static_cast<double>(choices), 0);
    }
    ++count_;
    monitor_.Spend(engine::Method::kPlainSweeps, engine::SweepWork(problem_));
    return Sweep(factor, totals, [&](int32_t s) { return dynamics.pairs(s); });
  }

 private:
  Moves Sweep(double factor, Totals& totals, const auto& pairs_of) {
    const Dynamics& dynamics = problem_.dynamics;
    const bool falling = two_ways_ && std::exchange(falls_, !falls_);
    double* const v = totals.values.data();
    Moves moves;
    for (int32_t i = 0; i < dynamics.states(); ++i) {
      monitor_.job().PollAt(i + 1);
      const int32_t state = falling ? dynamics.states() - 1 - i : i;
      double best = -HUGE_VAL;
      uint32_t chosen = 0;
      for (const uint32_t pair : pairs_of(state)) {
        const double own = problem_.reward[pair] + dynamics.rows.Times(dynamics.row(pair), v);
        chosen = own > best ? pair : chosen;
        best = std::max(best, own);
      }
      totals.policy[state] = static_cast<int32_t>(chosen);
      const double size = std::min(factor * std::abs(best), largest_);
      const double move = size - std::abs(std::exchange(v[state], std::copysign(size, best)));
      moves.sum += std::abs(move);
      if (move > moves.outward * (size + negligible_)) moves.outward = move / (size + negligible_);
      moves.magnitude = std::max(moves.magnitude, size);
    }
    return moves;
  }

  const bellman::Problem& problem_;
  const double negligible_;
  const double largest_;
  engine::Monitor& monitor_;
  const bool two_ways_;
  bool falls_ = false;
  int count_ = 0;
};

}  // namespace

Totals SweepOptimistically(const bellman::Problem& problem, double allowance, double largest,
                           engine::Monitor& monitor) {
  const numeric::Change rewards =
      numeric::Compare(nullptr, problem.reward.data(), problem.reward.size());
  if (problem.reward_error > 0 || (rewards.low < 0 && rewards.high > 0)) return {};
  const size_t size = problem.dynamics.states();
  const double rounding = numeric::RelativeRounding(problem.dynamics.terms);
  const double negligible = allowance > 0 ? kNegligible * rewards.norm() : 0;
  Sweeps sweeps(problem, negligible, largest, monitor);
  Totals near{Array<double>(size, 0), {}, Array<int32_t>(size)};

  // Returns the share by which to guess, or 0 to give up.
  const auto approach = [&]() -> double {
    double last = HUGE_VAL;
    for (double earlier = HUGE_VAL; sweeps.count() < Tuning::kMostOptimisticSweeps;) {
      const Sweeps::Moves moves = sweeps.Round(1 - rounding, /*may_follow=*/rewards.low >= 0, near);
      const double share = allowance == 0 ? kRoundingsOfNoAllowance * rounding
                                          : std::fmin(allowance / moves.magnitude / 2,
                                                      kLargestShare * monitor.Tolerance(0, 0));
      const double rate = moves.outward / std::exchange(last, moves.outward);
      if (share < kLeastRoundings * rounding) return 0;
      if (moves.outward <= std::max(share * (1 - rate) / 2, rounding)) return share;
      if (sweeps.count() % Tuning::kSweepsToAForecast != 0) continue;
      const double gain =
          std::log(std::exchange(earlier, moves.sum) / moves.sum) / Tuning::kSweepsToAForecast;
      // A wave that is still spreading shows no gain, but must end when all values are the largest.
      if (moves.sum > kWave * static_cast<double>(size) * largest) continue;
      const int left = Tuning::kMostOptimisticSweeps - sweeps.count();
      if (gain * left < std::log(moves.sum / moves.magnitude / share)) return 0;
    }
    return 0;
  };
  const auto enclose = [&](double share) {
    Totals far = near;
    for (double& value : far.values)
      value += share * (value + (rewards.low < 0 ? -negligible : negligible));
    for (const int end = 3 * sweeps.count(); sweeps.Round(1 + rounding, true, far).outward > 0;) {
      if (sweeps.count() > end) return;
    }
    // A policy earns at least the lower side whose last sweep chose it.
    if (rewards.low < 0) near.policy = std::move(far.policy);
    near.errors = std::move(far.values);
    for (size_t s = 0; s < size; ++s)
      near.errors[s] = std::abs(near.errors[s] - near.values[s]) * numeric::kOutward + kUnderflow;
  };
  monitor.Interruptibly([&] {
    if (const double share = approach(); share > 0) enclose(share);
  });
  if (near.errors.empty()) near.policy.clear();
  return near;
}

}  // namespace markval::criteria
