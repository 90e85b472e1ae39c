#include "server/core/learn/drift.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace markval::learn {
namespace {

constexpr int64_t kFirstStop = 8;
constexpr size_t kMostStates = 64;

// A distance falls like exp(-k t), and does so by `ratio` times as much from time `second` to
// `third` as from 1 to `second`. Returns what is left, in units of that first fall. It is at most
// `most` times the later fall, since values that have hardly slowed do not show where they stop.
double MovesLeft(double ratio, double second, double third, double most) {
  if (!(ratio > 0)) return 0;
  Range rates = {0, 20};
  double left = 0;
  for (int halving = 0; halving < 40; ++halving) {
    const double rate = (rates.low + rates.high) / 2;
    const double first_fall = std::exp(-rate) - std::exp(-rate * second);
    left = std::exp(-rate * third) / first_fall;
    (std::exp(-rate * second) / first_fall - left > ratio ? rates.low : rates.high) = rate;
  }
  return std::min(left, most * ratio);
}

}  // namespace

int64_t Drift::NextStop(int64_t count) {
  return std::max(kFirstStop,
                  static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count) + 1)));
}

void Drift::Add(const Steps& steps, const Estimate& estimate) {
  // It takes the states of the first steps, and then of eight steps in each doubling.
  for (size_t i = 0; i < steps.size() && states_.view().size() < kMostStates; ++i) {
    const uint64_t count = steps.first + i;
    if (count % std::max<uint64_t>(std::bit_floor(count) / 8, 1) == 0)
      states_.Add(steps.state.Part(i, 1));
  }
  if (steps.first + static_cast<int64_t>(steps.size()) != NextStop(steps.first)) return;
  std::ranges::rotate(past_, past_.begin() + 1);
  past_.back() = Values(estimate);
}

std::vector<double> Drift::Values(const Estimate& estimate) const {
  std::vector<Knowledge> known(states_.view().size());
  estimate.Assess(states_.view(), /*exploring=*/false, known, {});
  std::vector<double> values(known.size());
  std::ranges::transform(known, values.begin(),
                         [](const Knowledge& one) { return one.coverage > 0 ? one.value : NAN; });
  return values;
}

std::optional<Drift::Left> Drift::Remaining(const Estimate& estimate, int64_t transitions,
                                            bool constant_step) const {
  const std::vector<double> now = Values(estimate);
  double count = 0;
  double size = 0;
  double earlier = 0;  // The sum of the squares of the earlier moves.
  double overlap = 0;  // That of their products with the moves since.
  for (size_t i = 0; i < std::min({past_[0].size(), past_[1].size(), now.size()}); ++i) {
    const double move = past_[1][i] - past_[0][i];
    if (!std::isfinite(move + now[i])) continue;
    ++count;
    size += now[i] * now[i];
    earlier += move * move;
    overlap += move * (now[i] - past_[1][i]);
  }
  if (count == 0) return std::nullopt;
  const auto first_stop =
      static_cast<double>(std::bit_floor(static_cast<uint64_t>(transitions))) / 4;
  const double power = constant_step ? 1 : 0.5;
  const double ratio = earlier > 0 ? overlap / earlier : 0;
  const double moves = MovesLeft(ratio, std::pow(2, power),
                                 std::pow(static_cast<double>(transitions) / first_stop, power),
                                 constant_step ? 10 : 2);
  return Left{moves * std::sqrt(earlier / count), std::sqrt(size / count)};
}

void Drift::Exchange(Archive& archive) {
  archive("states", states_);
  for (size_t i = 0; i < past_.size(); ++i) archive("past" + std::to_string(i), past_[i]);
  archive.Require(!archive.loading() || archive.spaces->box.Holds(states_.numbers), "states");
}

}  // namespace markval::learn
