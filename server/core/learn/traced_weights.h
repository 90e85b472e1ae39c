#ifndef MARKVAL_SERVER_CORE_LEARN_TRACED_WEIGHTS_H_
#define MARKVAL_SERVER_CORE_LEARN_TRACED_WEIGHTS_H_

#include <cmath>
#include <vector>

#include "server/core/linear/row_buffer.h"

namespace markval {

// Weights, and an eligibility trace for each slot, where a step of TD(lambda) costs only the
// features that it adds. The selected slot's trace is scale * z, and the weights are base + sum *
// z, so that decaying the trace and adding it to the weights each change one number. Selecting
// another slot costs the length of the two traces.
class TracedWeights {
 public:
  // The table has a row for each feature and gains rows or columns.
  void Grow(int32_t old_columns, size_t rows, int32_t columns, bool traced);

  size_t size() const { return base_.size(); }
  double operator[](size_t i) const { return base_[i] + (z_.empty() ? 0 : sum_ * z_[i]); }
  // The same, for a caller that knows whether there are traces.
  template <bool kTraced>
  double At(size_t i) const {
    return kTraced ? base_[i] + sum_ * z_[i] : base_[i];
  }
  void Shift(size_t i, double amount) { base_[i] += amount; }

  // Selects a slot, multiplies its trace by `decay`, and makes room to extend it by `entries`.
  // False if the trace has grown past all reason.
  bool Begin(int32_t slot, double decay, int32_t entries) {
    bool sane = true;
    if (slot != slot_ || !(scale_ * decay > kLeastScale && scale_ * decay < 1 / kLeastScale)) {
      sane = Settle(slot, decay);
    } else {
      scale_ *= decay;
    }
    if (active_.size() < count_ + entries) active_.resize(2 * (count_ + entries));
    inverse_ = 1 / scale_;
    return sane;
  }

  // Adds `amount` to the trace of weight i or, if `replacing`, raises the trace to that size.
  void Extend(int32_t i, double amount, bool replacing) {
    const double z = z_[i];
    double more = amount * inverse_;
    if (replacing) more = std::abs(more) > std::abs(z) ? more - z : 0;
    active_[count_] = i;
    count_ += z == 0 && more != 0 ? 1 : 0;
    z_[i] = z + more;
    base_[i] -= sum_ * more;
  }

  // Adds `error` times the trace to the weights.
  void Step(double error) { sum_ += error * scale_; }

  void Exchange(Archive& archive);

 private:
  // Each halving of the scale costs the weights a bit of precision.
  static constexpr double kLeastScale = 0x1p-20;

  // Brings the weights up to date, and starts again from a scale of 1.
  bool Settle(int32_t slot, double decay);
  void Park();
  void Resume();

  std::vector<double> base_;
  std::vector<double> z_;
  double scale_ = 1;
  double inverse_ = 1;
  double sum_ = 0;
  int32_t slot_ = 0;
  std::vector<int32_t> active_;  // The first `count_` are where z may be other than 0.
  size_t count_ = 0;
  std::vector<RowBuffer> parked_ =
      std::vector<RowBuffer>(1);  // The selected one has only its peaks.
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_LEARN_TRACED_WEIGHTS_H_
