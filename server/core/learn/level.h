#ifndef MARKVAL_SERVER_CORE_LEARN_LEVEL_H_
#define MARKVAL_SERVER_CORE_LEARN_LEVEL_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "server/core/learn/options.h"

namespace markval::learn {

// Learns apart the parts of the values that steps towards targets are slow to find.
//
// Near gamma 1, raising all values by c changes each TD error by only (1 - gamma) c. So the errors
// are summed over a stretch of the data, and all values are then moved at once, by a share of what
// would make that sum 0. This is reward centring (Naik et al. 2024) with no weight of its own.
// Stretching the values about their mean is as slow where groups of states seldom meet, and is
// learned in the same way. Both sums have a mean of 0 at the learner's fixed point, which therefore
// stays where it was.
//
// Each stretch is a sixteenth of the data so far, and the share is an eighth. An early error then
// fades like 1 / t^2, and the noise has a third more variance than a plain mean's.
class Level {
 public:
  // Each value v is to become v + shift + growth v.
  struct Move {
    double shift;
    double growth;
  };

  // Unless some weights give every state the same value, the values can only be stretched about 0.
  Level(const LearnerOptions& options, bool has_constant, bool controls)
      : gamma_(options.gamma),
        has_constant_(has_constant ? 1 : 0),
        most_loss_(1 / (controls && options.gamma <= kMildDiscount ? kLeastHorizonOfControl
                                                                   : kLeastHorizon)),
        length_(options.gamma > 1 - 1 / kLeastHorizon && !options.step_size ? kShortest : 0) {}

  // It stops once each weight could have had many horizons of steps, which then do as well. So it
  // moves the values only finitely often, and a proof of convergence need not allow for it.
  bool active() const { return length_ > 0; }

  // A step from a `value`, whose target has the discounted `future`, and which counts `ratio`
  // times. A value of exactly 0 is that of an end or a state at rest, and is never to be moved.
  // Returns whether the stretch has ended, which takes longer where there are many `weights` to
  // move.
  bool Add(double value, double future, double error, double ratio, size_t weights) {
    if (value == 0) [[unlikely]]
      return false;
    double going_on = gamma_;
    if (future == 0) [[unlikely]] {
      going_on = 0;
      spare_ = 1;
    }
    const double offset = value - mean_;
    constant_.Add(ratio, 1, going_on, error);
    const double next = future - going_on * mean_;
    spread_.Add(ratio, offset, next, error);
    offsets_ += offset;
    swings_ += (offset - next) * (offset - next);
    if (++steps_ < length_) return false;
    length_ = std::max(length_, static_cast<int64_t>(weights) / kStretches);
    return steps_ >= length_;
  }

  // A step has reached an action and state that had no data.
  void NoteDiscovery() { ++discoveries_; }

  // The move for the stretch that has ended.
  Move Take(size_t weights) {
    total_ += steps_;
    const auto steps = static_cast<double>(steps_);
    const double recency = std::min(kStretches * steps / 2 / static_cast<double>(total_), 1.0);
    // While a policy is still exploring, its errors are of that and not of the level.
    const double settled = std::exchange(discoveries_, 0) > kMostDiscoveries * steps ? 0 : 1;
    const double shift =
        settled * has_constant_ * constant_.Take(recency, spare_ / steps, most_loss_);
    // Values that go round in a cycle lose little at a step, but change much, and cannot be
    // stretched as if they were slow.
    spread_.falls = std::max(
        spread_.falls, has_constant_ * std::sqrt(std::exchange(swings_, 0) * spread_.squares));
    const double growth =
        settled * std::clamp(spread_.Take(recency, spare_ / steps, most_loss_), -0.5, 1.0);
    const Move move{shift - growth * mean_, growth};
    mean_ += has_constant_ * (shift + (1 + growth) * offsets_ / steps);
    offsets_ = 0;
    steps_ = 0;
    const double horizons = static_cast<double>(total_) * std::max(1 - gamma_, constant_.loss);
    const bool done =
        horizons > kEnoughHorizons * std::max(static_cast<double>(weights), kFewestWeights);
    length_ = done ? 0 : std::max(kShortest, total_ / kStretches);
    return move;
  }

  // The inverse of the horizon over which steps must carry values, as measured so far.
  double loss() const { return std::max(constant_.loss, spread_.loss); }

  bool valid() const {
    return steps_ >= 0 && total_ >= 0 && std::max(steps_, total_) < int64_t{1} << 60;
  }

 private:
  // With a shorter one, by the discount or by how often episodes end, steps alone do well.
  static constexpr double kLeastHorizon = 20;
  // Moving all values also changes where a policy explores. Up to this discount, where steps alone
  // are only somewhat slow, that is worth it only if ends hardly shorten the horizon.
  static constexpr double kMildDiscount = 0.99;
  static constexpr double kLeastHorizonOfControl = 90;
  static constexpr int64_t kStretches = 16;
  static constexpr int64_t kShortest = 64;
  static constexpr double kMostDiscoveries = 0.001;  // As a share of the steps.
  static constexpr double kEnoughHorizons = 20;
  static constexpr double kFewestWeights = 1000;  // Fewer do not make the steps any larger.

  // One way in which all values can move.
  struct Direction {
    // A unit of the move raises the step's value by `along`, and its target by `next`.
    void Add(double ratio, double along, double next, double error) {
      errors += ratio * along * error;
      falls += ratio * along * (along - next);
      squares += ratio * along * along;
    }
    // How far to move. `spare` is a chance of ending that is added to the one seen.
    double Take(double recency, double spare, double most_loss) {
      double amount = 0;
      if (squares > 0) {
        loss += recency * (falls / squares - loss);
        const double slope = std::max(falls, 4 / recency * loss * squares) + spare * squares;
        if (loss >= 0 && loss < most_loss) amount = errors / slope;
      }
      errors = falls = squares = 0;
      if (!std::isfinite(amount)) return 0;
      // Moves that keep going one way, by three standard errors, are not noise, and are made
      // faster.
      variance += (std::pow(amount - mean, 2) - variance) / kMovesRemembered;
      mean += (amount - mean) / kMovesRemembered;
      const bool steady =
          amount * mean > 0 && mean * mean * (2 * kMovesRemembered - 1) > 9 * variance;
      return steady && recency < 1 ? 3 * amount : amount;
    }

    static constexpr double kMovesRemembered = 8;

    double mean = 0;  // Of the recent moves.
    double variance = 0;
    double errors = 0;
    double falls = 0;
    double squares = 0;
    double loss = 0;  // The inverse of its horizon, over about two stretches.
  };

  double gamma_;
  double has_constant_;
  double most_loss_;
  int64_t length_;  // Of this stretch.
  Direction constant_, spread_;
  double mean_ = 0;     // Of the values, in the last stretch.
  double offsets_ = 0;  // The sum of the distances from that, in this one.
  double discoveries_ = 0;
  double swings_ = 0;  // That of the squares of their changes.
  // Where ends are rare, none may have been seen lately, so this many more are counted.
  double spare_ = 0.05;
  int64_t steps_ = 0;
  int64_t total_ = 0;  // The steps before this stretch.
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_LEVEL_H_
