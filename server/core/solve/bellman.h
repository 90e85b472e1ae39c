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

// Rewards to maximise over some dynamics, or with `weights`, to average under that policy.
struct Problem {
  const Dynamics& dynamics;
  View<double> reward;   // For each pair.
  View<double> weights;  // For each pair, or empty.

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
  double radius() const { return (high - low) / 2; }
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

// The operator (Tv)(s) = max or mean over a of r(s, a) + gamma * sum over y of P(y | s, a) v(y).
// Every error bound rests on one application of it to the model as given.
class Bellman {
 public:
  Bellman(const Problem& problem, Job& job);

  // Sets `out` to Tv. For control it also records each state's first pair whose value is within
  // `slack` of the best.
  Residual Apply(double gamma, View<double> v, std::span<double> out, double slack = 0);

  // The pair that the last backup chose in each state, or -1 in a terminal one.
  const Array<int32_t>& choice() const { return choice_; }

  // The value of every pair.
  Array<double> PairValues(double gamma, View<double> v);

 private:
  const Problem problem_;
  Job& job_;
  double relative_rounding_;
  double largest_mean_reward_ = 0;
  Array<double> future_;  // The product of each shared row with v.
  Array<int32_t> choice_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_SOLVE_BELLMAN_H_
