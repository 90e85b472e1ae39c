// Optimistic value iteration (Hartmanns and Kaminski 2020), with rounding directed outward. Where
// all rewards have one sign, the totals are the fixed point of T that is nearest to zero. So sweeps
// from zero stay on the near side of it. Once they have slowed, a guess is made a little beyond
// them, and swept too. It is on the far side as soon as a whole sweep moves no value outward.
//
// Following one policy between sweeps gains more. With costs it can overshoot, so the near side is
// then guessed and proven in the same way.
//
// Nothing cancels, so each rounding is relative to its own state's value.

#include "server/core/criteria/optimistic.h"

#include <algorithm>
#include <array>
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
constexpr size_t kStatesToAPoll = 1024;
constexpr size_t kLeastToSplit = 30'000;  // Transitions. With fewer, two workers only wait.
// Of the largest reward. With an allowance, smaller totals get only the accuracy of that much.
constexpr double kNegligible = 1e-15;
constexpr double kRoundingsOfNoAllowance = 1e4;
constexpr double kLeastRoundings = 1e3;  // A guess any closer would seldom be proven.

class Sweeps {
 public:
  struct Moves {
    double sum = 0;
    // The most in each direction, as a share of the new value or of a negligible one.
    double outward = 0;
    double inward = 0;
    double magnitude = 0;

    Moves operator+(const Moves& other) const {
      return {sum + other.sum, std::max(outward, other.outward), std::max(inward, other.inward),
              std::max(magnitude, other.magnitude)};
    }
  };

  Sweeps(const bellman::Problem& problem, double negligible, double largest,
         engine::Monitor& monitor)
      : problem_(problem),
        negligible_(negligible),
        largest_(largest),
        monitor_(monitor),
        two_ways_(!bellman::NearlyAcyclic(problem.dynamics)) {}

  int count() const { return count_; }

  // Sweeps with each backup multiplied by `factor`. It first follows the policy for about as much
  // work, which gains far more where there are many choices.
  Moves Round(double factor, Totals& totals) {
    const Dynamics& dynamics = problem_.dynamics;
    const size_t choices = dynamics.pair_count() / dynamics.states();
    const bool follows = choices > 1 && count_ > 0;
    for (size_t i = 0; follows && i < RoundUp(std::min(choices, kMostFollowed), 2); ++i) {
      Sweep</*kFollows=*/true>(factor, totals);
      monitor_.Spend(engine::Method::kPlainSweeps,
                     engine::SweepWork(problem_) / static_cast<double>(choices), 0);
    }
    ++count_;
    monitor_.Spend(engine::Method::kPlainSweeps, engine::SweepWork(problem_));
    return Sweep</*kFollows=*/false>(factor, totals);
  }

 private:
  // A diffusion is swept in two halves at once. Each sees the other's values from before the sweep.
  template <bool kFollows>
  Moves Sweep(double factor, Totals& totals) {
    falling_ = two_ways_ && !falling_;
    const size_t size = totals.values.size();
    const auto sweep = [&](size_t begin, size_t end, Array<double>& v) {
      Moves moves;
      for (size_t done = 0; done < end - begin; done += kStatesToAPoll) {
        monitor_.job().Poll();
        moves = moves + SweepRun<kFollows>(falling_ ? end - 1 - done : begin + done,
                                           std::min(kStatesToAPoll, end - begin - done), factor,
                                           v.data(), totals.policy.data());
      }
      return moves;
    };
    if (!two_ways_ || problem_.dynamics.transitions < kLeastToSplit)
      return sweep(0, size, totals.values);
    const size_t half = (size + 1) / 2;
    swept_.resize(size);
    const Moves moves = monitor_.job().Sum(size, half, [&](size_t begin, size_t end) {
      Array<double>& own = halves_[begin / half] = totals.values;
      const Moves part = sweep(begin, end, own);
      std::copy_n(&own[begin], end - begin, &swept_[begin]);
      return part;
    });
    std::swap(totals.values, swept_);
    return moves;
  }

  // Backs up `count` states from `state` on. It measures no moves if it follows the policy.
  template <bool kFollows>
  [[gnu::noinline]] Moves SweepRun(size_t state, size_t count, double factor, double* __restrict v,
                                   int32_t* __restrict policy) const {
    const Dynamics& dynamics = problem_.dynamics;
    const auto value = [&](uint32_t pair) {
      return problem_.reward[pair] + dynamics.rows.Times(dynamics.row(pair), v);
    };
    const auto limited = [&](double x) {
      return std::max(std::min(factor * x, largest_), -largest_);
    };
    Moves moves;
    for (const ptrdiff_t step = falling_ ? -1 : 1; count-- > 0; state += step) {
      if constexpr (kFollows) {
        v[state] = limited(value(policy[state]));
        continue;
      }
      double best = -HUGE_VAL;
      uint32_t chosen = 0;
      for (const uint32_t pair : dynamics.pairs(state)) {
        const double own = value(pair);
        chosen = own > best ? pair : chosen;
        best = std::max(best, own);
      }
      policy[state] = static_cast<int32_t>(chosen);
      const double size = std::abs(limited(best));
      const double move = size - std::abs(std::exchange(v[state], limited(best)));
      const double scale = size + negligible_;
      moves.sum += std::abs(move);
      if (move > moves.outward * scale) moves.outward = move / scale;
      if (-move > moves.inward * scale) moves.inward = -move / scale;
      moves.magnitude = std::max(moves.magnitude, size);
    }
    return moves;
  }

  const bellman::Problem& problem_;
  const double negligible_;
  const double largest_;
  engine::Monitor& monitor_;
  const bool two_ways_;
  bool falling_ = true;
  int count_ = 0;
  std::array<Array<double>, 2> halves_;
  Array<double> swept_;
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
  const bool overshoots = rewards.low < 0 && problem.dynamics.pair_count() >= 2 * size;
  const double guesses = overshoots ? 2 : 1;
  Totals near{Array<double>(size, 0), {}, Array<int32_t>(size)};

  // Returns the share by which to guess, or 0 to give up.
  const auto approach = [&]() -> double {
    double last = HUGE_VAL;
    for (double earlier = HUGE_VAL; sweeps.count() < Tuning::kMostOptimisticSweeps;) {
      const Sweeps::Moves moves = sweeps.Round(1 - rounding, near);
      const double move = std::max(moves.outward, moves.inward);
      const double share = allowance == 0 ? kRoundingsOfNoAllowance * rounding
                                          : std::fmin(allowance / moves.magnitude / 2,
                                                      kLargestShare * monitor.Tolerance(0, 0)) /
                                                guesses;
      const double rate = move / std::exchange(last, move);
      if (share < kLeastRoundings * rounding) return 0;
      if (move <= std::max(share * (1 - rate) / 2, rounding)) return share;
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
  // Moves the values outward by `share`, or inward if it is negative, and returns whether sweeps
  // prove that they are on that side.
  const auto prove = [&](double share, Totals& side) {
    const double sign = rewards.low < 0 ? -1 : 1;
    for (double& value : side.values)
      value = sign * std::max(sign * value + share * (sign * value + negligible), 0.0);
    for (const int end = 3 * sweeps.count(); sweeps.count() <= end;) {
      const Sweeps::Moves moves = sweeps.Round(1 + std::copysign(rounding, share), side);
      if ((share > 0 ? moves.outward : moves.inward) == 0) return true;
    }
    return false;
  };
  const auto enclose = [&](double share) {
    Totals far = near;
    if (!prove(share, far) || (overshoots && !prove(-share, near))) return;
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
