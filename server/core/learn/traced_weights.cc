#include "server/core/learn/traced_weights.h"

#include <utility>

#include "server/core/base/limits.h"
#include "server/core/learn/learner.h"

namespace markval::learn {

void TracedWeights::Grow(int32_t old_columns, size_t rows, int32_t columns) {
  Widen(cells_, old_columns, rows, columns);
  if (old_columns == columns) return;
  WidenIndices(std::span(active_).first(count_), old_columns, columns);
  for (approximate::RowBuffer& trace : parked_) WidenIndices(trace.index, old_columns, columns);
}

void TracedWeights::Park() {
  approximate::RowBuffer& trace = parked_[slot_];
  trace.index.assign(active_.begin(), active_.begin() + count_);
  trace.value.resize(count_);
  const double sum = sum_;
  const double scale = scale_;
  for (size_t k = 0; k < trace.index.size(); ++k) {
    const int32_t i = trace.index[k];
    const double z = std::exchange(cells_[i].z, 0);
    cells_[i].base += sum * z;
    trace.value[k] = scale * z;
  }
}

void TracedWeights::Resume() {
  const approximate::RowBuffer& trace = parked_[slot_];
  count_ = trace.index.size();
  if (active_.size() < count_) active_.resize(2 * count_);
  std::ranges::copy(trace.index, active_.begin());
  for (size_t k = 0; k < trace.index.size(); ++k) cells_[trace.index[k]].z = trace.value[k];
  scale_ = 1;
  sum_ = 0;
}

bool TracedWeights::Settle(int32_t slot, double decay) {
  Park();
  slot_ = slot;
  if (std::ssize(parked_) <= slot) parked_.resize(slot + 1);
  approximate::RowBuffer& trace = parked_[slot];
  decay == 0 ? trace.Clear() : trace.Decay(decay);
  Resume();
  return decay <= 1 ||
         std::ranges::all_of(trace.value, [](double z) { return std::abs(z) < kMaxReward; });
}

void TracedWeights::Exchange(Archive& archive) {
  active_.resize(count_);
  archive.Fixed("cells", cells_);
  archive("scale", scale_);
  archive("sum", sum_);
  archive("slot", slot_);
  archive("active", active_);
  archive("parked", parked_);
  count_ = active_.size();
  archive.Require(static_cast<size_t>(slot_) < parked_.size(), "slot");
  archive.Within(active_, cells_.size(), "active");
  for (const approximate::RowBuffer& trace : parked_)
    archive.Within(trace.index, cells_.size(), "parked");
}

}  // namespace markval::learn
