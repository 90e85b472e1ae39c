// Q-learning on random tilings, from zero at each fit, by replaying the episodes backwards. The
// target is Peng's lambda-return, less a share of what the action falls short of the best, which
// widens the gaps between actions and keeps the greedy policy (Peng and Williams 1996; Bellemare
// and others 2016).

#include <algorithm>
#include <cmath>
#include <random>

#include "server/core/base/scramble.h"
#include "server/core/learn/adaptive/fits.h"
#include "server/core/learn/adaptive/neighbours.h"
#include "server/core/learn/adaptive/tile_rule.h"

namespace markval::learn::adaptive {
namespace {

constexpr int kPasses = 10;
constexpr float kLambda = 0.5;
constexpr float kWidening = 0.5;
constexpr float kFirstStep = 0.3;    // It falls to a tenth of that by the last pass.
constexpr double kLeastWidth = 0.5;  // Of a tile, in deviations. The widest is four times that.

std::vector<TileRule::Cut> RandomCuts(View<double> scales) {
  uint64_t draws = 0;
  const auto uniform = [&] { return Fraction(Scramble(Scramble(++draws))); };
  std::vector<TileRule::Cut> cuts;
  cuts.reserve(TileRule::kTilings * TileRule::kMostAxes);
  for (size_t tiling = 0; tiling < TileRule::kTilings; ++tiling) {
    const size_t axes = 2 + tiling % (TileRule::kMostAxes - 1);
    for (size_t i = 0; i < TileRule::kMostAxes; ++i) {
      const auto axis = static_cast<size_t>(uniform() * static_cast<double>(scales.size()));
      const double width = kLeastWidth * std::pow(4, uniform());
      cuts.push_back({i < axes ? scales[axis] / width : 0, uniform(), axis});
    }
  }
  return cuts;
}

class Replay {
 public:
  Replay(const KeptRows& kept, float gamma, TileRule& rule, Job& job)
      : kept_(kept),
        gamma_(gamma),
        rule_(rule),
        q_(rule.actions),
        slots_(kept.point_count() * TileRule::kTilings) {
    constexpr size_t kGrain = 1024;
    job.For(kept.point_count(), kGrain, [&](size_t begin, size_t end) {
      for (size_t i = begin * TileRule::kTilings; i < end * TileRule::kTilings; ++i)
        slots_[i] = rule.Slot(i % TileRule::kTilings, kept.point(i / TileRule::kTilings));
    });
  }

  void Episode(int32_t last, float step) {
    const int32_t end = kept_.rows[last].to;
    float later = end < 0 ? 0 : Best(end);
    for (int32_t i = last; i >= 0; i = kept_.rows[i].previous) {
      const KeptRows::Row& row = kept_.rows[i];
      const float best = Best(row.from);
      const float gained = static_cast<float>(row.reward / rule_.unit) + gamma_ * later;
      const float change = step * (gained - kWidening * (best - q_[row.action]) - q_[row.action]);
      ForEachTile(row.from, [&](float* own) { own[row.action] += change / TileRule::kTilings; });
      q_[row.action] += change;
      later = kLambda * gained + (1 - kLambda) * std::ranges::max(q_);
    }
  }

 private:
  template <typename Visit>
  void ForEachTile(size_t point, const Visit& visit) {
    const uint16_t* const slots = &slots_[point * TileRule::kTilings];
    for (size_t tiling = 0; tiling < TileRule::kTilings; ++tiling)
      visit(&rule_.table[(tiling * TileRule::kSlots + slots[tiling]) * q_.size()]);
  }

  // Also leaves each action's value in `q_`.
  float Best(int32_t point) {
    for (size_t a = 0; a < q_.size(); ++a) {
      float sum = 0;
      ForEachTile(point, [&](const float* own) { sum += own[a]; });
      q_[a] = sum;
    }
    return std::ranges::max(q_);
  }

  const KeptRows& kept_;
  const float gamma_;
  TileRule& rule_;
  std::vector<float> q_;
  Array<uint16_t> slots_;  // For each point and tiling.
};

}  // namespace

void TileRule::Exchange(Archive& archive, const Spaces& spaces) {
  archive("cuts", cuts);
  archive("table", table);
  archive("unit", unit);
  archive.Require(cuts.size() == kTilings * kMostAxes &&
                      table.size() == kTilings * kSlots * spaces.actions.size(),
                  "table");
  archive.Within(cuts | std::views::transform(&Cut::axis), spaces.box.dimension(), "cuts");
}

// The widening is undone, so that these are estimates of Q.
void TileRule::Values(const double* point, std::span<double> q) const {
  std::ranges::fill(q, 0);
  for (size_t tiling = 0; tiling < kTilings; ++tiling) {
    const float* const own = &table[(tiling * kSlots + Slot(tiling, point)) * q.size()];
    for (size_t a = 0; a < q.size(); ++a) q[a] += own[a];
  }
  const double best = std::ranges::max(q);
  for (double& own : q) own = unit * (best + (1 - kWidening) * (own - best));
}

Fitted FitTiles(const Setup& setup, int32_t actions, const KeptRows& kept, Job& job) {
  RETURN_IF_ERROR(ReserveMemory(
      "the tiles", TileRule::kTilings * (2.0 * static_cast<double>(kept.point_count()) +
                                         4.0 * TileRule::kSlots * actions)));
  const auto rule = std::make_shared<TileRule>();
  rule->actions = actions;
  rule->minimize = setup.minimize;
  rule->cuts = RandomCuts(ScalesOf(kept));
  rule->table.assign(TileRule::kTilings * TileRule::kSlots * actions, 0);
  Flags goes_on(kept.rows.size(), 0);
  double largest = 0;
  for (const KeptRows::Row& row : kept.rows) {
    if (row.previous >= 0) goes_on[row.previous] = 1;
    largest = std::max(largest, std::abs(row.reward));
  }
  rule->unit = setup.sign() * (largest > 0 ? largest : 1);
  std::vector<int32_t> lasts;
  for (int32_t i = 0; i < std::ssize(goes_on); ++i) {
    if (!goes_on[i]) lasts.push_back(i);
  }
  Replay replay(kept, static_cast<float>(setup.gamma), *rule, job);
  for (int pass = 0; pass < kPasses; ++pass) {
    std::ranges::sort(lasts, {}, [&](int32_t last) { return Scramble(Scramble(last) + pass); });
    const float step = kFirstStep * std::pow(0.1F, static_cast<float>(pass) / (kPasses - 1));
    for (const int32_t last : lasts) {
      job.Poll();
      replay.Episode(last, step);
    }
  }
  if (!std::ranges::all_of(rule->table, [](float weight) { return std::isfinite(weight); }))
    return Error(kNoAnswer, "the values of the method tiled have run away; model cannot diverge");
  return EstimateOf(rule, rule);
}

}  // namespace markval::learn::adaptive
