#include "server/core/learn/adaptive/explanation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/core/base/scramble.h"
#include "server/core/learn/adaptive/improvement.h"

namespace markval::learn::adaptive {

// Each action in turn, the rarest first, takes the leaves that are mostly its own of a small tree
// on the points that are left.
DecisionList DecisionList::Of(const Log& log, View<int32_t> policy, const Spaces& spaces) {
  constexpr double kLeastShare = 0.01;  // Of the points, for a line.
  const auto size = static_cast<double>(policy.size());
  const trees::Tree::Shape shape{3, static_cast<float>(std::max(1.0, kLeastShare * size)), 1};
  std::vector<int64_t> counts(log.actions, 0);
  for (const int32_t action : policy) counts[std::max(action, 0)]++;
  std::vector<int32_t> order(log.actions);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int32_t action) { return counts[action]; });
  DecisionList list{.actions = Array<int32_t>(policy.size(), order.back())};
  for (const int32_t action : View<int32_t>(order).first(order.size() - 1)) {
    Array<trees::Example> left;
    for (int32_t i = 0; i < std::ssize(policy); ++i) {
      if (list.actions[i] == order.back()) left.push_back({i, policy[i] == action ? 1.0F : 0.0F});
    }
    trees::Tree tree = trees::Tree::Grow(log.points, left, shape);
    const auto takes = [&](size_t node) { return tree.nodes[node].value > 0.5; };
    for (auto node = static_cast<int32_t>(tree.nodes.size()); node-- > 0;) {
      const int32_t child = tree.nodes[node].left;
      if (tree.IsLeaf(node)) continue;
      if (tree.IsLeaf(child) && tree.IsLeaf(child + 1) && takes(child) == takes(child + 1)) {
        tree.nodes[node].left = node;
        tree.nodes[node].right = 0;
      }
    }
    Flags used(tree.nodes.size(), 0);
    for (const trees::Example& example : left) {
      const uint8_t leaf = tree.Leaf(log.points[example.point]);
      if (leaf == 0 || !takes(leaf)) continue;
      list.actions[example.point] = action;
      if (!std::exchange(used[leaf], 1))
        list.lines.push_back(spaces.actions[action] + " when " +
                             tree.Describe(leaf, log.points.bins, spaces));
    }
  }
  list.lines.push_back(spaces.actions[order.back()] +
                       (list.lines.empty() ? " always" : " otherwise"));
  for (size_t i = 0; i < policy.size(); ++i) list.share += list.actions[i] == policy[i] ? 1 : 0;
  list.share /= size;
  return list;
}

std::vector<double> Importance(const trees::Binned& points, View<const trees::Forest*> functions) {
  constexpr size_t kSampled = 500;
  std::vector<double> shares(points.width(), 0);
  std::vector<uint8_t> bins(points.width());
  for (size_t i = 0; i < kSampled; ++i) {
    const uint8_t* const own = points[Scramble(2 * i) % points.size()];
    const uint8_t* const other = points[Scramble(2 * i + 1) % points.size()];
    std::copy_n(own, bins.size(), bins.begin());
    for (const trees::Forest* function : functions) {
      const double before = (*function)(own);
      for (size_t c = 0; c < bins.size(); ++c) {
        bins[c] = other[c];
        const double after = bins[c] == own[c] ? before : (*function)(bins.data());
        if (std::min(before, after) > Improvement::kUntried / 2)
          shares[c] += std::pow(after - before, 2);
        bins[c] = own[c];
      }
    }
  }
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share = total > 0 ? share / total : 0;
  return shares;
}

}  // namespace markval::learn::adaptive
