#include "server/core/pomdp/belief_maps.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "server/core/base/limits.h"
#include "server/core/features/spec.h"

namespace markval::pomdp {
namespace {

// A node is given by v[i], the steps of its mass on the states from i on, which never rise with i.
// Its number is the sum of `ranks_` at these, by the combinatorial number system.
class Freudenthal final : public BeliefMap {
 public:
  Freudenthal(Traits traits, int32_t steps)
      : BeliefMap(std::move(traits)),
        states_(this->traits().width),
        steps_(steps),
        ranks_(int64_t{states_} * (steps + 1), 0) {
    for (int32_t i = states_ - 1; i > 0; --i) {
      for (int32_t v = 1; v <= steps; ++v)
        ranks_[Place(i, v)] =
            i + 1 == states_ ? v : ranks_[Place(i, v - 1)] + ranks_[Place(i + 1, v)];
    }
  }

  void Encode(const States& states, features::Encoded& out) const override {
    auto [node, share] = out.Sparse(states.size(), states_);
    // Each part is negated, so the greatest is first.
    std::vector<std::pair<double, int32_t>> climbs;
    std::vector<int32_t> floors(states_);
    for (size_t row = 0; row < states.size(); ++row, node += states_, share += states_) {
      const double* const belief = states.point(row);
      const double scale = steps_ / std::reduce(belief, belief + states_);
      climbs.clear();
      int32_t corner = 0;
      double tail = 0;
      for (int32_t i = states_ - 1; i > 0; --i) {
        tail += belief[i];
        double position = std::min<double>(tail * scale, steps_);
        if (std::abs(position - std::round(position)) < 1e-12) position = std::round(position);
        floors[i] = static_cast<int32_t>(position);
        corner += ranks_[Place(i, floors[i])];
        if (position > floors[i]) climbs.emplace_back(floors[i] - position, i);
      }
      std::ranges::sort(climbs);
      std::fill_n(node, states_, corner);
      std::fill_n(share, states_, 0);
      share[0] = 1;
      for (size_t k = 0; k < climbs.size(); ++k) {
        const auto [part, i] = climbs[k];
        node[k + 1] = node[k] + ranks_[Place(i, floors[i] + 1)] - ranks_[Place(i, floors[i])];
        share[k] += part;
        share[k + 1] = -part;
      }
    }
  }

  Belief Anchor(int32_t feature) const override {
    std::vector<double> chances(states_);
    int32_t v = steps_;
    for (int32_t i = 1; i < states_; ++i) {
      const auto ranks = ranks_.begin() + Place(i, 0);
      const auto next =
          static_cast<int32_t>(std::upper_bound(ranks, ranks + v + 1, feature) - ranks - 1);
      feature -= ranks[next];
      chances[i - 1] = std::exchange(v, next) - next;
    }
    chances.back() = v;
    return Belief::Of(chances);
  }

 private:
  int64_t Place(int32_t i, int32_t v) const { return int64_t{i} * (steps_ + 1) + v; }

  const int32_t states_;
  const int32_t steps_;
  std::vector<int32_t> ranks_;
};

class Visited final : public BeliefMap {
 public:
  Visited(std::shared_ptr<const features::Features> nearest, std::vector<Belief> anchors)
      : BeliefMap(nearest->traits()), nearest_(std::move(nearest)), anchors_(std::move(anchors)) {}

  // Reachable beliefs are isolated points, so a kernel that shrank would only lose them.
  void Encode(const States& states, features::Encoded& out) const override {
    nearest_->Encode(states, out);
  }
  Belief Anchor(int32_t feature) const override { return anchors_[feature]; }

 private:
  const std::shared_ptr<const features::Features> nearest_;
  const std::vector<Belief> anchors_;
};

struct Sample {
  Belief belief;
  double count = 0;
  double square = HUGE_VAL;  // Of its distance to the nearest anchor.
};

// The start comes first. Beliefs that differ only by rounding are one.
std::vector<Sample> SampleBeliefs(const Model& pomdp, size_t steps) {
  constexpr size_t kEpisodeSteps = 50;
  const Belief start = Belief::Of(pomdp.start);
  std::map<std::vector<int64_t>, size_t> places;
  std::vector<Sample> samples;
  for (size_t seed = 0, entries = 0; seed < steps / kEpisodeSteps && entries < 16 * steps; ++seed) {
    Episode episode(pomdp, start, seed);
    for (size_t step = 0; step < kEpisodeSteps; ++step) {
      const Belief& belief = episode.belief();
      std::vector<int64_t> key(belief.size());
      for (size_t k = 0; k < key.size(); ++k)
        key[k] = int64_t{belief.state[k]} << 32 | std::llround(1e6 * belief.chance[k]);
      const auto [place, added] = places.try_emplace(std::move(key), samples.size());
      if (added) samples.push_back({belief});
      entries += added ? belief.size() : 0;
      ++samples[place->second].count;
      episode.Step(static_cast<int32_t>(episode.Uniform() * pomdp.spaces->actions.size()));
    }
  }
  return samples;
}

}  // namespace

features::MadeMap MakeBeliefGrid(int32_t states, int32_t nodes) {
  double count = 1;
  for (int32_t k = 1; k < states; ++k) count = count * (nodes - 1 + k) / k;
  ASSIGN_OR_RETURN(const int32_t size, features::CountFeatures(std::round(count)));
  return std::make_shared<Freudenthal>(
      features::Features::Traits{
          .size = size, .width = states, .memberships = true, .dimension = states - 1},
      nodes - 1);
}

features::MadeMap MakeVisitedBeliefs(const Model& pomdp, const Box& box, int32_t count) {
  constexpr int32_t kMost = 5000;
  if (count > kMost) return Error(kOverLimit, "visited takes at most {} anchors", kMost);
  std::vector<Sample> samples = SampleBeliefs(pomdp, 20'000 + 20 * count);
  // Each new anchor is the belief that the others serve worst, for how often it is visited.
  std::vector<Belief> anchors;
  features::FeatureTable table{.columns = pomdp.dynamics.states()};
  std::vector<double> point(table.columns);
  for (const Sample* next = samples.data(); std::ssize(anchors) < count && next->square > 1e-8;) {
    const Belief& anchor = anchors.emplace_back(next->belief);
    Append(table.rows.column, anchor.state);
    Append(table.rows.value, anchor.chance);
    table.rows.begin.push_back(table.rows.column.size());
    anchor.Spread(point);
    const double length = anchor.Mean(point.data());
    for (Sample& sample : samples) {
      const std::vector<double>& own = sample.belief.chance;
      const double square = std::inner_product(own.begin(), own.end(), own.begin(), length) -
                            2 * sample.belief.Mean(point.data());
      sample.square = std::min(sample.square, square);
    }
    next = &*std::ranges::max_element(
        samples, {}, [](const Sample& s) { return s.square > 1e-8 ? s.count * s.square : 0; });
  }
  ASSIGN_OR_RETURN(auto nearest, features::MakeNearest({.box = box, .table = &table}));
  return std::make_shared<Visited>(std::move(nearest), std::move(anchors));
}

}  // namespace markval::pomdp
