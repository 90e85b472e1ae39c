#ifndef MARKVAL_SERVER_CORE_LEARN_LINEAR_FUNCTION_H_
#define MARKVAL_SERVER_CORE_LEARN_LINEAR_FUNCTION_H_

#include <algorithm>
#include <vector>

#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/core/learn/learner.h"
#include "server/core/learn/level.h"
#include "server/core/learn/traced_weights.h"

namespace markval::learn {

// One move of a function's value at a row, and along a slot's trace, towards a target.
struct Update {
  double target;
  int32_t slot = 0;
  double decay = 0;  // What the trace is first multiplied by, before the ratio.
  double ratio = 1;
  int64_t count = 0;  // Of the transitions before.
  // The part of the target that is the discounted value of the next state, if the step is one that
  // the Level learns from; otherwise NaN.
  double future = NAN;
};

// Values that are linear in their features, learned by stochastic approximation. Network has the
// same members.
//
// Unless the user sets the step, each weight has its own, scaled so that a full step would just
// remove the error. It falls like 1 / (1 + c n) in the weight's own visits, and later like
// 1 / sqrt(n), which no slow direction outlasts. The noise that this leaves is removed by reporting
// a running mean that favours recent weights (Polyak and Juditsky 1992).
template <bool kTraced>
class LinearFunction {
 public:
  LinearFunction(const Setup& setup, bool controls)
      : setup_(setup),
        controls_(controls),
        slowing_(std::max((1 - setup.gamma) / (controls ? 4 : 1), 0.0025)),
        first_step_(kTraced ? std::max(1 - setup.gamma * setup.lambda, 0.02) : 1) {}

  absl::Status Grow(int32_t features, int32_t copies) {
    RETURN_IF_ERROR(ReserveWeights(1.0 * features * copies, sizeof(Pace) + 16));
    RETURN_IF_ERROR(CheckInitialWeights(setup_, int64_t{features} * copies));
    weights_.Grow(copies_, features, copies);
    const size_t fresh = copies_ == copies ? paces_.size() : 0;
    Widen(paces_, copies_, features, copies, Pace{0, first_step_, kUnseen, 1});
    for (size_t i = fresh; i < paces_.size(); ++i) {
      if (paces_[i].share < kUnseen) continue;  // It keeps the peak that it has learned.
      const double peak = setup_.map().Peak(i / copies);
      const bool unknown = std::isinf(peak) && !setup_.step_size && !setup_.initial_weights;
      paces_[i].gain = unknown ? kMaxFactor : std::isinf(peak) ? 1 : 1 / (peak * peak);
      unscaled_ |= unknown;
      if (!setup_.initial_weights || std::isnan((*setup_.initial_weights)[i])) continue;
      weights_.Shift(i, (*setup_.initial_weights)[i]);
      paces_[i].share = kFirstShare;
    }
    copies_ = copies;
    return absl::OkStatus();
  }

  bool learns_level() const { return level_.active(); }

  // With the latest weights.
  double Value(const features::Row& row) const {
    double sum = 0;
    const auto weight = weights_.Reader<kTraced>();
    for (int32_t k = 0; k < row.size; ++k) sum += row.value[k] * weight(row.index(k));
    return sum;
  }

  // Starts to fetch what a row will need, from a table too large for the cache.
  void Prefetch(const features::Row& row) const {
    for (int32_t k = 0; k < row.size; ++k) {
      weights_.Prefetch(row.index(k));
      __builtin_prefetch(&paces_[row.index(k)]);
    }
  }

  double Reported(const features::Row& row) const {
    double sum = 0;
    row.ForEach([&](int32_t i, double x) { sum += x * Reported(i); });
    return sum;
  }

  double Coverage(const features::Row& row) const {
    return Support(row, [&](int32_t i) { return paces_[i].share < kUnseen; });
  }

  // Those of an action that has had no data there are NaN.
  Array<double> ReportedWeights() const {
    Array<double> all(paces_.size());
    for (size_t i = 0; i < all.size(); ++i)
      all[i] = controls_ && paces_[i].share == kUnseen ? NAN : Reported(i);
    return all;
  }

  void Learn(const features::Row& row, const Update& update, const Runaway& runaway,
             Health& health) {
    bool sane = true;
    if constexpr (kTraced)
      sane = weights_.Begin(update.slot, update.decay * update.ratio, row.size);
    if (update.ratio == 0) return;
    Pace* __restrict const paces = paces_.data();
    const auto weight_of = weights_.Reader<kTraced>();
    double value = 0;
    double length = 0;
    double newest = 0;
    for (int32_t k = 0; k < row.size; ++k) {
      const Pace& pace = paces[row.index(k)];
      value += row.value[k] * weight_of(row.index(k));
      length += row.value[k] * row.value[k] * pace.gain;
      newest = std::max(newest, pace.share);
    }
    // How many steps this one stands for, in the paces.
    const double times = newest > kSettledShare                 ? 1
                         : update.count / kRun % kThinning == 0 ? kThinning
                                                                : 0;
    for (int32_t k = 0; times > 0 && k < row.size; ++k) {
      Pace& pace = paces[row.index(k)];
      const double weight = weight_of(row.index(k));
      double share = pace.share;
      if (share > 1) [[unlikely]] {
        pace.mean = weight;
        // The far tail of a dense feature tells nothing of it.
        if (share == kUnseen && dense_ && row.value[k] * row.value[k] * pace.gain < 0.1) continue;
        if (controls_ && share == kUnseen) level_.NoteDiscovery();
        share = std::min(share, kFirstShare);
      }
      pace.mean += times * share * (weight - pace.mean);
      pace.share = share - times * share * share * (1 / kRecency);
    }
    double error = update.target - value;
    if (unscaled_) [[unlikely]]
      error += Rescale(row);
    if (!sane || runaway.Beyond(error)) [[unlikely]] {
      health.diverged = true;
      return;
    }
    health.squared_errors += error * error;
    if (length * inverse_length_ > 1 + 1e-9) [[unlikely]]
      Rescale(row);

    const auto move = [&](const auto& amount) {
      if constexpr (kTraced) return weights_.Extend(row, amount, setup_.replacing_traces);
      for (int32_t k = 0; k < row.size; ++k) weights_.Shift(row.index(k), amount(k) * error);
    };
    const double ratio = update.ratio;
    if (setup_.step_size) {
      move(
          [&, step = setup_.Step(update.count) * ratio](int32_t k) { return step * row.value[k]; });
    } else if (times == 0) {
      move([&, inverse_length = inverse_length_](int32_t k) {
        const Pace& pace = paces[row.index(k)];
        return Least(pace.step * ratio, 1) * (row.value[k] * pace.gain * inverse_length);
      });
    } else {
      move([&, inverse_length = inverse_length_, slowing = slowing_](int32_t k) {
        Pace& pace = paces[row.index(k)];
        const double step = pace.step;
        const double amount = Least(step * ratio, 1) * (row.value[k] * pace.gain * inverse_length);
        pace.step = step - times * amount * row.value[k] * (step * Least(slowing, step * 0.5));
        return amount;
      });
    }
    if constexpr (kTraced) weights_.Step(error);
    if (!level_.active() || std::isnan(update.future)) return;
    if (level_.Add(value, update.future, error, ratio, paces_.size())) [[unlikely]]
      MoveAll(level_.Take(paces_.size()));
  }

  void Exchange(Archive& archive) {
    archive("weights", weights_);
    archive.Fixed("paces", paces_);
    archive("inverse_length", inverse_length_);
    archive.Added("level", level_);
    archive.Require(level_.valid(), "level");
  }

 private:
  // The n-th value of a weight has a share of about kRecency / n in the mean.
  static constexpr double kRecency = 5;
  static constexpr double kFirstShare = kRecency / 2;
  static constexpr double kUnseen = kRecency;
  // After 500 visits, a pace changes so slowly that one run of steps in so many does for all.
  static constexpr double kSettledShare = kRecency / 500;
  static constexpr int64_t kThinning = 7;
  static constexpr int64_t kRun = 16;

  struct Pace {
    double mean;
    double step;
    double share;
    double gain;  // The inverse square of the feature's peak.
  };

  // Takes note of a row that may be longer than any before. A feature that passes its peak has its
  // weight shrunk to match (Ross, Mineiro and Langford 2013). Returns the fall in the row's value.
  double Rescale(const features::Row& row) {
    double length = 0;
    double fall = 0;
    row.ForEach([&](int32_t i, double x) {
      Pace& pace = paces_[i];
      if (const double excess = x * x * pace.gain; unscaled_ && excess > 1) {
        const double cut = weights_[i] * (1 - 1 / std::sqrt(excess));
        weights_.Shift(i, -cut);
        fall += cut * x;
        pace.gain /= excess;
      }
      length += x * x * pace.gain;
    });
    if (length * inverse_length_ > 1 + 1e-9) inverse_length_ = 1 / length;
    return fall;
  }

  // Weights that have had no data move too, where they share their states with ones that have.
  [[gnu::noinline]] void MoveAll(Level::Move move) {
    const features::Features::Traits& traits = setup_.map().traits();
    const double shift = move.shift / (traits.binary ? traits.width : 1);
    for (size_t i = 0; i < paces_.size(); ++i) {
      if (weights_[i] == 0 && (traits.width == 1 || paces_[i].share < kUnseen)) continue;
      weights_.Shift(i, shift + move.growth * weights_[i]);
      paces_[i].mean += shift + move.growth * paces_[i].mean;
    }
  }

  double Reported(size_t i) const {
    const Pace& pace = paces_[i];
    if (setup_.step_size || pace.share >= 1) return weights_[i];
    return pace.mean + pace.share * (weights_[i] - pace.mean);
  }

  const Setup& setup_;
  const bool controls_;
  Level level_{setup_,
               setup_.map().traits().table || setup_.map().traits().binary ||
                   setup_.map().traits().memberships,
               controls_};
  const bool dense_ =
      setup_.map().traits().dense && !setup_.map().traits().finite && !setup_.map().traits().raw;
  const double slowing_;
  const double first_step_;
  int32_t copies_ = 0;
  bool unscaled_ = false;  // Peaks are learned from the data.
  TracedWeights weights_;
  Array<Pace> paces_;
  double inverse_length_ = 1;  // Of the longest row so far, in units of the peaks.
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_LINEAR_FUNCTION_H_
