#include "server/core/learn/trials.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/core/base/memory.h"

namespace markval::learn {
namespace {

constexpr size_t kMostGridAxes = 16;
constexpr size_t kMostPairedAxes = 6;
constexpr size_t kCellsOnAnAxis = 16;
constexpr size_t kCellsOnEachOfTwo = 8;
// How far past an action's data a point must be, as a share of the spread of all the data.
constexpr double kFar = 0.1;
// An action is missing from a cell where its share of all steps would have given it so many.
constexpr double kExpectedTrials = 5;

}  // namespace

bool Trials::Coarse(const Setup& setup) {
  constexpr double kMostOnAnAxis = 6;
  const auto axes = static_cast<double>(setup.box.dimension());
  return axes > 0 && !setup.features.pomdp &&
         setup.map().traits().size <= std::pow(kMostOnAnAxis, axes);
}

Trials::Trials(const Box& box) : box_(box) {
  for (size_t axis = 0; axis < box.dimension() && bounded_.size() < kMostGridAxes; ++axis) {
    if (std::isfinite(box.high[axis] - box.low[axis])) bounded_.push_back(axis);
  }
}

void Trials::Grow(int32_t actions) {
  const size_t cells = actions_ == 0 ? 0 : counts_.size() / actions_;
  ReserveOrThrow(16.0 * actions * static_cast<double>(cells + box_.dimension()));
  Widen(counts_, actions_, cells, actions);
  Widen(reach_, actions_, box_.dimension(), actions, Range::Empty());
  totals_.resize(actions);
  actions_ = actions;
}

template <typename Visit>
void Trials::ForEachCell(const States& state, const Visit& visit) const {
  if (state.dimension == 0) return visit(static_cast<size_t>(state.index[0]));
  const auto place = [&](size_t i, size_t cells) {
    const size_t axis = bounded_[i];
    const double share =
        (state.numbers[axis] - box_.low[axis]) / (box_.high[axis] - box_.low[axis]);
    return std::min(static_cast<size_t>(share * static_cast<double>(cells)), cells - 1);
  };
  size_t first = 0;
  for (size_t i = 0; i < bounded_.size(); ++i, first += kCellsOnAnAxis)
    visit(first + place(i, kCellsOnAnAxis));
  for (size_t i = 0; i < std::min(bounded_.size(), kMostPairedAxes); ++i) {
    const size_t row = place(i, kCellsOnEachOfTwo) * kCellsOnEachOfTwo;
    for (size_t j = 0; j < i; ++j, first += kCellsOnEachOfTwo * kCellsOnEachOfTwo)
      visit(first + row + place(j, kCellsOnEachOfTwo));
  }
}

void Trials::Add(const States& state, int32_t action) {
  ++totals_[action];
  for (size_t axis = 0; axis < state.dimension; ++axis)
    reach_[axis * actions_ + action].Include(state.numbers[axis]);
  ForEachCell(state, [&](size_t cell) {
    if (counts_.size() <= cell * actions_) counts_.resize((cell + 1) * actions_);
    ++counts_[cell * actions_ + action];
  });
}

bool Trials::Far(const States& state, int32_t action) const {
  for (size_t axis = 0; axis < state.dimension; ++axis) {
    const double x = state.numbers[axis];
    const Range own = reach_[axis * actions_ + action];
    if (x >= own.low && x <= own.high) continue;
    Range all = Range::Empty();
    for (const Range other : View<Range>(reach_).subspan(axis * actions_, actions_))
      all = {std::min(all.low, other.low), std::max(all.high, other.high)};
    if (std::max(own.low - x, x - own.high) - std::max({all.low - x, x - all.high, 0.0}) >
        kFar * (all.high - all.low))
      return true;
  }
  bool missing = false;
  ForEachCell(state, [&](size_t cell) {
    if (counts_.size() <= cell * actions_ || counts_[cell * actions_ + action] > 0) return;
    const auto row = counts_.begin() + cell * actions_;
    missing |= std::reduce(row, row + actions_) * totals_[action] >=
               kExpectedTrials * std::reduce(totals_.begin(), totals_.end());
  });
  return missing;
}

void Trials::Strike(const States& state, std::span<double> q) const {
  thread_local std::vector<int32_t> far;
  far.clear();
  bool any_near = false;
  for (int32_t action = 0; action < actions_; ++action) {
    if (std::isnan(q[action])) continue;
    // One with a value and no trials has it from initial weights.
    if (totals_[action] > 0 && Far(state, action)) {
      far.push_back(action);
    } else {
      any_near = true;
    }
  }
  for (const int32_t action : far) q[action] = any_near ? NAN : q[action];
}

void Trials::Exchange(Archive& archive) {
  archive.Fixed("totals", totals_);
  archive.Fixed("reach", reach_);
  archive("counts", counts_);
  archive.Require(actions_ == 0 ? counts_.empty() : counts_.size() % actions_ == 0, "counts");
}

}  // namespace markval::learn
