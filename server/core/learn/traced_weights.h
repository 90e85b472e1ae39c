#ifndef MARKVAL_SERVER_CORE_LEARN_TRACED_WEIGHTS_H_
#define MARKVAL_SERVER_CORE_LEARN_TRACED_WEIGHTS_H_

#include <cmath>
#include <vector>

#include "server/core/approximate/row_buffer.h"

namespace markval::learn {

// Weights, and an eligibility trace for each slot, where a step of TD(lambda) costs only the
// features that it adds. The selected slot's trace is scale * z, and the weights are base + sum *
// z, so that decaying the trace and adding it to the weights each change one number. Selecting
// another slot costs the length of the two traces.
class TracedWeights {
 public:
  // The table has a row for each feature and gains rows or columns.
  void Grow(int32_t old_columns, size_t rows, int32_t columns);

  double operator[](size_t i) const { return cells_[i].base + sum_ * cells_[i].z; }
  // A function that gives the same until the next change, for a loop that stores numbers.
  template <bool kTraced>
  auto Reader() const {
    return [cells = cells_.data(), sum = sum_](size_t i) {
      return kTraced ? cells[i].base + sum * cells[i].z : cells[i].base;
    };
  }
  void Shift(size_t i, double amount) { cells_[i].base += amount; }
  void Prefetch(size_t i) const { __builtin_prefetch(&cells_[i]); }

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
    return sane;
  }

  // Adds `amount(k)` to the trace of the weight of each entry k of a row or, if `replacing`, raises
  // the trace to that size.
  template <typename Amount>
  void Extend(const features::Row& row, const Amount& amount, bool replacing) {
    Cell* const cells = cells_.data();
    int32_t* __restrict const active = active_.data();
    const double inverse = 1 / scale_;
    const double sum = sum_;
    size_t count = count_;
    for (int32_t k = 0; k < row.size; ++k) {
      const int32_t i = row.index(k);
      double more = amount(k) * inverse;
      const auto [base, z] = cells[i];
      if (replacing) more = std::abs(more) > std::abs(z) ? more - z : 0;
      active[count] = i;
      count += static_cast<int>(!(std::abs(z) > 0)) & static_cast<int>(std::abs(more) > 0);
      cells[i] = {base - sum * more, z + more};
    }
    count_ = count;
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

  struct Cell {
    double base = 0;
    double z = 0;
  };

  Array<Cell> cells_;
  double scale_ = 1;
  double sum_ = 0;
  int32_t slot_ = 0;
  // The first `count_` list, perhaps twice, where z may be other than 0.
  std::vector<int32_t> active_;
  size_t count_ = 0;
  // The selected one has only its peaks.
  std::vector<approximate::RowBuffer> parked_ = std::vector<approximate::RowBuffer>(1);
};

}  // namespace markval::learn

#endif  // MARKVAL_SERVER_CORE_LEARN_TRACED_WEIGHTS_H_
