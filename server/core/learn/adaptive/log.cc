#include "server/core/learn/adaptive/log.h"

#include <cmath>
#include <numeric>

namespace markval::learn::adaptive {

Log::Log(KeptRows kept, const Spaces& spaces, const LearnerOptions& options, Job& job)
    : rows(std::move(kept.rows)),
      points{trees::Bins::Of(kept.points, spaces)},
      actions(spaces.actions.size()),
      gamma(static_cast<float>(options.gamma)),
      reward(rows.size()),
      episode(rows.size()),
      share(actions, 0) {
  points.codes = points.bins.Encode(kept.points, job);
  places = points.bins.Places(kept.points, points.codes, job);
  const auto count = static_cast<double>(rows.size());
  double squares = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    squares += rows[i].reward * rows[i].reward;
    share[rows[i].action] += 1 / count;
    episode[i] = rows[i].previous < 0 ? episodes++ : episode[rows[i].previous];
  }
  unit = options.sign() * (squares > 0 ? std::sqrt(squares / count) : 1);
  for (size_t i = 0; i < rows.size(); ++i) reward[i] = static_cast<float>(rows[i].reward / unit);
  FindEdges();
}

void Log::FindEdges() {
  constexpr trees::Tree::Shape kShape{.depth = 4, .least_leaf = 10, .least_z = 4};
  constexpr float kNearlyAll = 0.97;
  Array<trees::Example> never_left(points.size());
  for (int32_t i = 0; i < std::ssize(never_left); ++i) never_left[i] = {i, 1};
  for (const Row& row : rows) never_left[row.from].target = 0;
  edges = trees::Tree::Grow(points, never_left, kShape);
  edge.assign(rows.size(), 0);
  const auto edge_of = [&](int32_t point) {
    const uint8_t leaf = edges.Leaf(points[point]);
    return edges.nodes[leaf].value < kNearlyAll ? uint8_t{0} : leaf;
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    if (row.to < 0) continue;
    edge[i] = edge_of(row.to);
    for (size_t node = 0; node < edges.nodes.size() && edge_of(row.to) != 0; ++node) {
      const int32_t column = edges.nodes[node].column;
      if (edges.IsLeaf(node)) continue;
      for (Array<uint8_t>* const bytes : {&points.codes, &places})
        (*bytes)[row.to * points.width() + column] = (*bytes)[row.from * points.width() + column];
    }
  }
}

Rows Log::All() const {
  Rows all(rows.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Rows Log::HeldOut(int fold) const {
  Rows found = All();
  if (folds() > 1) std::erase_if(found, [&](int32_t i) { return episode[i] % kFolds != fold; });
  return found;
}

Rows Log::Training(int fold) const {
  Rows found = All();
  if (folds() > 1) std::erase_if(found, [&](int32_t i) { return episode[i] % kFolds == fold; });
  return found;
}

Propensity Propensity::Of(const Log& log, int32_t action, View<int32_t> rows) {
  constexpr trees::Tree::Shape kShape{
      .depth = trees::Tree::kMostDepth, .least_leaf = 10, .least_z = 4};
  // A leaf is untried if it takes the action under this share as often as the whole log does,
  constexpr double kSeldom = 0.03;
  // and if at the whole log's rate it would have done so this many times.
  constexpr double kExpected = 10;
  Array<trees::Example> examples;
  examples.reserve(rows.size());
  for (const int32_t i : rows)
    examples.push_back({log.rows[i].from, log.rows[i].action == action ? 1.0F : 0.0F});
  Propensity found{trees::Tree::Grow(log.points, examples, kShape)};
  const double share = log.share[action];
  for (const trees::Tree::Node& node : found.tree.nodes) {
    const bool rare = share * static_cast<double>(log.rows.size()) < kExpected;
    found.untried.push_back(node.value <= kSeldom * share &&
                            (rare || node.count * share >= kExpected));
  }
  return found;
}

}  // namespace markval::learn::adaptive
