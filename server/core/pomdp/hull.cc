#include "server/core/pomdp/hull.h"

#include <algorithm>
#include <cmath>

#include "server/core/pomdp/tableau.h"

namespace markval::pomdp {
namespace {

uint64_t MaskOf(const Belief& belief) {
  uint64_t mask = 0;
  for (const int32_t state : belief.state) mask |= uint64_t{1} << state % 64;
  return mask;
}

}  // namespace

// With weights w on the nodes, whose beliefs must fit within the point's, it maximises the fall u
// of the greatest bound:
//   sum of w[i] belief[i][s] / point[s] <= 1        for each possible state s,
//   u - sum of w[i] gain[i][a] <= the corners' greatest bound - their bound on a,   for each action
//   a.
// Using only the first node to enter would be the sawtooth bound (Hauskrecht 2000).
class Hull::Search {
 public:
  Mixture Run(const Hull& hull, const Point& point, const Mixture& hint) {
    hull_ = &hull;
    belief_ = &point.belief;
    work_ = 0;
    const size_t size = belief_->size();
    const size_t actions = hull.problem_.actions;
    column_.assign(size + actions, 1);
    const double greatest = hull.Mix(hull.OfCorners(point), &column_[size]);
    Gather(point);
    Mixture mixture;
    if (scale_ > 0) {
      for (double& limit : std::span(column_).subspan(size)) limit = (greatest - limit) / scale_;
      tableau_.Reset(column_);
      for (size_t row = 0; row < column_.size(); ++row) column_[row] = row < size ? 0 : 1;
      tableau_.AddColumn(kFall, column_, 1);
      for (const Part& part : hint) {
        if (part.node >= hull.corners()) AddColumn(part.node);
      }
      tableau_.Optimise(kPivots);
      for (int pass = 0; pass < kPasses && AddBestColumns(); ++pass) tableau_.Optimise(kPivots);
      tableau_.ForEach([&](int32_t node, double x) {
        if (node != kFall) mixture.push_back({node, x * Room(node)});
      });
      work_ += tableau_.work();
    }
    for (const int32_t state : belief_->state) inverse_[state] = HUGE_VALF;
    hull.work_ += work_;
    return hull.Complete(point, std::move(mixture));
  }

 private:
  static constexpr int32_t kFall =
      0;  // The name of u, which is a corner's and so no other column's.
  static constexpr int kPivots = 48;
  static constexpr int kPasses = 5;
  static constexpr size_t kColumnsToAPass = 12;

  struct Candidate {
    const int32_t* state;
    const float* chance;
    int32_t size;
    int32_t node;
    float room;  // The most weight that it could have alone.
  };

  // Finds the nodes that fit, and about the most that one of them can gain.
  void Gather(const Point& point) {
    const Problem& problem = hull_->problem_;
    if (std::ssize(inverse_) < problem.states) {
      inverse_.resize(problem.states, HUGE_VALF);
      row_.resize(problem.states);
      prices_.resize(problem.states);
    }
    for (size_t k = 0; k < belief_->size(); ++k) {
      inverse_[belief_->state[k]] = static_cast<float>(1 / std::max(belief_->chance[k], 1e-30));
      row_[belief_->state[k]] = static_cast<int32_t>(k);
    }
    candidates_.clear();
    scale_ = 0;
    const uint64_t outside = ~MaskOf(*belief_);
    const float* const inverse = inverse_.data();
    for (const int32_t first : belief_->state) {
      const Shelf& shelf = hull_->shelves_[point.stage * problem.states + first];
      work_ += std::ssize(shelf.nodes);
      for (size_t i = 0; i < shelf.nodes.size(); ++i) {
        if ((shelf.masks[i] & outside) != 0) continue;
        Candidate node{&shelf.state[shelf.begin[i]], &shelf.chance[shelf.begin[i]],
                       static_cast<int32_t>(shelf.begin[i + 1] - shelf.begin[i]), shelf.nodes[i]};
        float excess = 0;
        int32_t k = 0;
        for (; k < node.size && excess < 1e3F; ++k)
          excess = std::max(excess, node.chance[k] * inverse[node.state[k]]);
        work_ += 2 * k + 8;
        if (excess >= 1e3F) continue;
        node.room = 1 / excess;
        candidates_.push_back(node);
        for (const double gain : Gains(node.node)) scale_ = std::max(scale_, gain);
      }
    }
  }

  View<double> Gains(int32_t node) const {
    const size_t actions = hull_->problem_.actions;
    return {&hull_->gains_[node * actions], actions};
  }

  double Room(int32_t node) const {
    const Belief& own = hull_->points_[node].belief;
    double excess = 0;
    for (size_t k = 0; k < own.size(); ++k)
      excess = std::max(excess, own.chance[k] * inverse_[own.state[k]]);
    return 1 / excess;
  }

  void AddColumn(int32_t node) {
    const double room = Room(node);
    if (room == 0) return;
    const Belief& own = hull_->points_[node].belief;
    std::ranges::fill(column_, 0);
    for (size_t k = 0; k < own.size(); ++k) {
      const int32_t row = row_[own.state[k]];
      column_[row] = room * own.chance[k] / belief_->chance[row];
    }
    std::ranges::transform(Gains(node), column_.begin() + belief_->size(),
                           [&](double gain) { return -room * gain / scale_; });
    tableau_.AddColumn(node, column_, 0);
    work_ += 8 * std::ssize(column_);
  }

  // Adds the candidates that would gain most at the current prices. False if none would gain.
  bool AddBestColumns() {
    const size_t size = belief_->size();
    for (size_t k = 0; k < size; ++k)
      prices_[belief_->state[k]] = tableau_.Price(k) / belief_->chance[k];
    binding_.clear();
    for (size_t row = size; row < column_.size(); ++row) {
      if (tableau_.Price(row) > 0) binding_.emplace_back(row - size, tableau_.Price(row) / scale_);
    }
    const double* const prices = prices_.data();
    best_.clear();
    for (const Candidate& node : candidates_) {
      const double* const gains = Gains(node.node).data();
      double profit = 0;
      for (const auto& [action, price] : binding_) profit += price * gains[action];
      int32_t k = 0;
      for (; k < node.size; ++k) profit -= node.chance[k] * prices[node.state[k]];
      work_ += 2 * k + 8;
      if (profit > 2e-7) best_.emplace_back(-profit * node.room, node.node);
    }
    const size_t count = std::min(best_.size(), kColumnsToAPass);
    std::ranges::nth_element(best_, best_.begin() + count);
    for (size_t i = 0; i < count; ++i) AddColumn(best_[i].second);
    return count > 0;
  }

  const Hull* hull_ = nullptr;
  const Belief* belief_ = nullptr;
  // For each state. The first is infinite where the belief has none of it.
  std::vector<float> inverse_;
  std::vector<int32_t> row_;
  std::vector<double> prices_;

  std::vector<Candidate> candidates_;
  double scale_ = 0;
  Tableau tableau_;
  std::vector<double> column_;
  std::vector<std::pair<size_t, double>> binding_;
  std::vector<std::pair<double, int32_t>> best_;
  int64_t work_ = 0;
};

Hull::Hull(const Problem& problem)
    : problem_(problem),
      q_(int64_t{corners()} * problem.actions, 0),
      gains_(q_),
      shelves_(corners()) {
  for (int32_t node = 0; node < corners(); ++node)
    points_.push_back({{{node % problem.states}, {1}}, node / problem.states});
}

void Hull::Update(int32_t node) {
  const size_t actions = problem_.actions;
  const auto& [belief, stage] = points_[node];
  for (size_t a = 0; a < actions; ++a) {
    gains_[node * actions + a] =
        belief.Mean(&q_[stage * actions * problem_.states + a], actions) - q_[node * actions + a];
  }
}

int32_t Hull::Add(Point point, const Mixture& origin) {
  const int32_t node = size();
  const Belief& belief = point.belief;
  Shelf& shelf = shelves_[point.stage * problem_.states + belief.state[0]];
  shelf.nodes.push_back(node);
  shelf.masks.push_back(MaskOf(belief));
  shelf.state.insert(shelf.state.end(), belief.state.begin(), belief.state.end());
  for (const double chance : belief.chance)
    shelf.chance.push_back(static_cast<float>(std::max(chance, 1e-30)));
  shelf.begin.push_back(shelf.state.size());
  points_.push_back(std::move(point));
  q_.resize(q_.size() + problem_.actions);
  gains_.resize(q_.size());
  Mix(origin, &q_[int64_t{node} * problem_.actions]);
  Update(node);
  return node;
}

Mixture Hull::OfCorners(const Point& point) const {
  Mixture mixture(point.belief.size());
  for (size_t k = 0; k < mixture.size(); ++k)
    mixture[k] = {point.stage * problem_.states + point.belief.state[k], point.belief.chance[k]};
  return mixture;
}

Mixture Hull::Decompose(const Point& point, const Mixture& hint) const {
  if (point.belief.size() == 1) return OfCorners(point);
  thread_local Search search;
  return search.Run(*this, point, hint);
}

Mixture Hull::Complete(const Point& point, Mixture mixture) const {
  const Belief& belief = point.belief;
  std::vector<double> used(belief.size(), 0);
  for (const auto& [node, weight] : mixture) {
    const Belief& own = points_[node].belief;
    for (size_t k = 0, at = 0; k < own.size(); ++k) {
      while (belief.state[at] != own.state[k]) ++at;
      used[at] += weight * own.chance[k];
    }
  }
  double share = 1;
  for (size_t k = 0; k < used.size(); ++k)
    share = std::min(share, used[k] > 0 ? belief.chance[k] / used[k] : 1);
  for (Part& part : mixture) part.weight *= share;
  for (size_t k = 0; k < used.size(); ++k) {
    const double rest = belief.chance[k] - share * used[k];
    if (rest > kNegligibleShare * belief.chance[k])
      mixture.push_back({point.stage * problem_.states + belief.state[k], rest});
  }
  return mixture;
}

}  // namespace markval::pomdp
