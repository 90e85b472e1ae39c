#include "server/core/bellman/screen.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace markval::bellman {

bool Screen::Pays(const Dynamics& dynamics) {
  constexpr size_t kLeastWidth = 6;
  constexpr size_t kLeastPairs = 4;          // To a state.
  constexpr size_t kLeastEntries = 1 << 12;  // Fewer take no time.
  return !dynamics.SharesRows() && dynamics.transitions >= kLeastEntries &&
         dynamics.transitions >= kLeastWidth * dynamics.pair_count() &&
         dynamics.pair_count() >= kLeastPairs * dynamics.states();
}

// Each backup's rounding is added to the drift, for the pair and the best, and both for when a gap
// is measured and for when it is relied on.
void Screen::Begin(double gamma, View<double> v, double slack, double relative_rounding, Job& job) {
  const Dynamics& dynamics = problem_.dynamics;
  if (gamma != std::exchange(gamma_, gamma) || !std::isfinite(drift_)) {
    expiry_.assign(dynamics.pair_count(), 0);
    last_.assign(dynamics.columns(), 0);
    drift_ = 0;
  }
  numeric::Change change =
      job.Sum(last_.size(), numeric::Grain(last_.size(), 0), [&](size_t begin, size_t end) {
        double* const last = &last_[begin];
        const numeric::Change part =
            numeric::Compare(v.empty() ? nullptr : &v[begin], last, end - begin);
        v.empty() ? std::fill_n(last, end - begin, 0) : std::copy_n(&v[begin], end - begin, last);
        return part;
      });
  if (dynamics.leaks) change = change + numeric::Change{0, 0};
  drift_ += gamma * (change.high - change.low) + 8 * relative_rounding * change.magnitude;
  drift_ *= numeric::kOutward;
  slack_ = slack;
}

bool Screen::BackUp(size_t begin, size_t end, const double* v, double* best, int32_t* choice) {
  // The pairs that are left, numbered from 0.
  thread_local struct {
    Array<uint32_t> first, pair, row;
    Array<double> reward, future;
    Array<float> expiry;
  } buffers;
  auto& [first, pair, row, reward, future, expiry] = buffers;
  const Dynamics& dynamics = problem_.dynamics;
  const size_t all = dynamics.first_pair[end] - dynamics.first_pair[begin];
  first.resize(end - begin + 1);
  pair.resize(all + 1);
  const double limit = drift_ + slack_;
  size_t count = first[0] = 0;
  for (size_t s = begin; s < end; ++s) {
    for (const uint32_t k : dynamics.pairs(s)) {
      pair[count] = k;
      count += expiry_[k] > limit ? 0 : 1;
    }
    first[s - begin + 1] = count;
  }
  if (2 * count > all) return false;

  row.resize(count);
  reward.resize(count);
  future.resize(count);
  expiry.resize(count);
  for (size_t i = 0; i < count; ++i) {
    row[i] = dynamics.row(pair[i]);
    reward[i] = problem_.reward[pair[i]];
  }
  numeric::MultiplyRows(dynamics.rows.begin.data(), row.data(), count, dynamics.rows.column.data(),
                        dynamics.rows.value.data(), v, future.data());
  const numeric::Pairs pairs{first.data(), end - begin, nullptr, future.data(), gamma_};
  numeric::BestPairs(pairs, reward.data(), slack_, best, choice);
  Record(pairs, reward.data(), best, expiry.data());
  for (size_t i = 0; i < count; ++i) expiry_[pair[i]] = expiry[i];
  for (size_t s = 0; s < end - begin; ++s) {
    if (choice[s] >= 0) choice[s] = static_cast<int32_t>(pair[choice[s]]);
  }
  return true;
}

// The gap is shortened by more than the rounding of the two values and of a float.
void Screen::Record(const numeric::Pairs& pairs, const double* reward, const double* best,
                    float* expiry) const {
  constexpr double kShortened = 1 - 0x1p-22;
  constexpr double kLargest = 1e38;
  constexpr double kLeastNormal = 1e-37;
  const size_t first = pairs.first_pair[0];
  const size_t count = pairs.first_pair[pairs.states] - first;
  thread_local Array<double> buffer;
  buffer.resize(count);
  double* const tops = buffer.data();
  const double base = drift_ - 2 * problem_.reward_error - kLeastNormal;
  for (size_t s = 0; s < pairs.states; ++s) {
    std::fill(tops + (pairs.first_pair[s] - first), tops + (pairs.first_pair[s + 1] - first),
              best[s] - 16 * numeric::kUnitRoundoff * std::abs(best[s]) + base);
  }
  const double* const future = pairs.future;
  const double gamma = pairs.gamma;
  for (size_t k = 0; k < count; ++k) {
    const double until = (tops[k] - (reward[first + k] + gamma * future[k])) * kShortened;
    expiry[first + k] = static_cast<float>(std::clamp(until, 0.0, kLargest));
  }
}

}  // namespace markval::bellman
