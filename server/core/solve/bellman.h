#ifndef MARKVAL_SERVER_CORE_SOLVE_BELLMAN_H_
#define MARKVAL_SERVER_CORE_SOLVE_BELLMAN_H_

#include <algorithm>
#include <cstdint>
#include <limits>

#include "server/core/model/model.h"
#include "server/pool/job.h"

namespace markval {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The largest relative error of one operation in double precision.
inline constexpr double kUnitRoundoff = std::numeric_limits<double>::epsilon() / 2;

// The error of a backup, relative to the values, where rows have this many terms. A stored
// probability is within (terms + 4) roundings of the exactly normalised one, the product adds as
// many again, and a few more steps follow.
inline double RelativeRounding(double terms) { return (2 * terms + 12) * kUnitRoundoff; }

// Rewards to maximise over some dynamics, or with `weights`, to average under that policy.
struct Problem {
  const Dynamics& dynamics;
  View<double> reward;      // For each pair.
  View<double> weights;     // For each pair, or empty.
  double reward_error = 0;  // How far rounding may have moved a reward.

  bool control() const { return weights.empty(); }
};

// What one backup shows about v. In exact arithmetic, and with rows and weights that sum to exactly
// 1, every entry of Tv - v lies in [low - rounding, high + rounding], and the computed Tv is within
// `rounding` of the true one.
struct Residual {
  double low = kInfinity;
  double high = -kInfinity;
  double magnitude = 0;  // The largest in v and Tv.
  double rounding = 0;

  double norm() const { return std::max(high, -low); }
  double middle() const { return (low + high) / 2; }
  // How far it is from a constant, which must be 0 where mass leaks.
  double Radius(const Dynamics& dynamics) const {
    return dynamics.leaks ? norm() : (high - low) / 2;
  }
  // Of two sets of states together.
  Residual operator+(const Residual& other) const {
    return {std::min(low, other.low), std::max(high, other.high),
            std::max(magnitude, other.magnitude)};
  }
};

// How many rows or states make a chunk of a parallel loop, when `count` of them hold `entries`.
size_t Grain(size_t count, size_t entries);

// out = rows times x, on all workers.
void Multiply(const SparseRows& rows, View<double> x, std::span<double> out, Job& job);

// The value of every pair, given those of the states that follow.
Array<double> PairValues(const Problem& problem, double gamma, View<double> v, Job& job);

// The operator (Tv)(s) = max or mean over a of r(s, a) + gamma * sum over y of P(y | s, a) v(y).
// Every error bound rests on one application of it to the model as given.
class Bellman {
 public:
  Bellman(const Problem& problem, Job& job);

  // Sets `out` to Tv. For control it also records each state's first pair whose value is within
  // `slack` of the best.
  Residual Apply(double gamma, View<double> v, std::span<double> out, double slack = 0);

  // The same for v = 0, without reading the rows.
  Residual ApplyToZero(std::span<double> out);

  // The pair that the last backup chose in each state, or -1 in a terminal one.
  const Array<int32_t>& choice() const& { return choice_; }
  Array<int32_t> choice() && { return std::move(choice_); }

  // About how many entries a backup reads.
  size_t work() const;

 private:
  // Prepares for a policy, and returns the most pairs of a state.
  double AverageRewards();
  void MeanOfJoinedRows(double gamma, const double* v, const uint32_t* row_begin,
                        size_t first_state, std::span<double> out) const;
  // `v` is null for zero.
  Residual Pass(double gamma, const double* v, std::span<double> out, double slack);

  const Problem problem_;
  Job& job_;
  double relative_rounding_;
  Array<double> mean_reward_;
  double largest_mean_reward_ = 0;  // Of their magnitudes.
  bool uniform_ = false;
  bool joined_ = false;   // A state's rows, where adjacent, are multiplied as one.
  Array<double> future_;  // The product of each row with v, where enough of them are shared.
  Array<int32_t> choice_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_BELLMAN_H_
