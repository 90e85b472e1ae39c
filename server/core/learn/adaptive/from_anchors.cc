// A finite model on anchors that are placed among the rows. Each next point is a mixture of
// anchors, so the model is an ordinary MDP, and its solve cannot diverge (Gordon 1995).

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "server/core/base/scramble.h"
#include "server/core/criteria/solve.h"
#include "server/core/learn/adaptive/anchor_rule.h"
#include "server/core/learn/adaptive/fits.h"
#include "server/core/learn/adaptive/local_model.h"
#include "server/core/learn/samples.h"

namespace markval::learn::adaptive {
namespace {

constexpr size_t kMostAnchors = 8000;
constexpr size_t kRowsOfAnAnchor = 8;      // At the least.
constexpr size_t kMostPlacedBy = 400'000;  // Rows.
// To explore, a pair is paid this share of the mean reward's size, times its reach over the mean
// reach, up to a limit.
constexpr double kBonus = 0.1;
constexpr double kMostReach = 5;
constexpr double kMostExploringGamma = 0.999;

// Splits the cell with the greatest sum of squares at the mean of its widest axis, again and again,
// and returns the centroids.
Array<double> PlaceAnchors(const KeptRows& kept, const LocalModel& local) {
  const size_t width = kept.width;
  const size_t count = std::min(kept.rows.size(), kMostPlacedBy);
  Array<double> points(count * width);
  for (size_t i = 0; i < count; ++i) {
    const size_t row = count == kept.rows.size() ? i : Scramble(i) % kept.rows.size();
    local.Scale(kept.rows[row].from, &points[i * width]);
  }
  Array<int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  struct Cell {
    bool operator<(const Cell& other) const { return squares < other.squares; }

    std::span<int32_t> members;
    std::vector<double> mean;
    double squares = 0;
    size_t widest = 0;
  };
  const auto cell_of = [&](std::span<int32_t> members) {
    const double* const first = &points[members[0] * width];
    Cell cell{members, std::vector<double>(width, 0)};
    std::vector<double> squares(width, 0);
    for (const int32_t i : members) {
      for (size_t axis = 0; axis < width; ++axis) {
        const double offset = points[i * width + axis] - first[axis];
        cell.mean[axis] += offset;
        squares[axis] += offset * offset;
      }
    }
    for (size_t axis = 0; axis < width; ++axis) {
      const double mean = cell.mean[axis] / static_cast<double>(members.size());
      cell.squares += squares[axis] -= mean * cell.mean[axis];
      cell.mean[axis] = first[axis] + mean;
    }
    cell.widest = std::ranges::max_element(squares) - squares.begin();
    return cell;
  };
  std::priority_queue<Cell> cells;
  cells.push(cell_of(order));
  const size_t most = std::min(kMostAnchors, kept.rows.size() / kRowsOfAnAnchor / local.pooling());
  while (cells.size() < most && cells.top().squares > 0) {
    const Cell cell = cells.top();
    const std::span<int32_t> above = std::ranges::partition(cell.members, [&](int32_t i) {
      return points[i * width + cell.widest] < cell.mean[cell.widest];
    });
    if (above.empty() || above.size() == cell.members.size()) break;
    cells.pop();
    cells.push(cell_of(above));
    cells.push(cell_of(cell.members.first(cell.members.size() - above.size())));
  }
  std::vector<Cell> all;
  for (; !cells.empty(); cells.pop()) all.push_back(cells.top());
  std::ranges::sort(all, {}, [](const Cell& cell) { return cell.members.data(); });
  Array<double> anchors;
  for (const Cell& cell : all) Append(anchors, cell.mean);
  return anchors;
}

struct Pair {
  double reach = 0;
  std::vector<Samples::Atom> atoms;  // Each with its chance as its count.
};

// Mixing anchors already spreads a next point by about their distance from it. Noise that is wider
// than that is kept, as several next points.
Pair PairAt(const double* anchor, int32_t action, const LocalModel& local,
            const Neighbours& anchors) {
  const size_t width = local.scales().size();
  const LocalModel::Prediction guess = local.Predict(anchor, action);
  Pair pair{guess.reach, {{Outcome::kEnd, guess.reward, guess.ending}}};
  if (guess.ending == 1) return pair;
  thread_local Neighbours::Found found;
  const auto mix = [&](const double* point) {
    anchors.Find(point, Neighbours::Usual(width), found);
    anchors.Mix(found);
  };
  const auto add = [&](double chance) {
    for (size_t j = 0; j < found.size(); ++j) {
      if (found.weights[j] > 0)
        pair.atoms.push_back(
            {static_cast<int32_t>(found.index[j]), guess.reward, chance * found.weights[j]});
    }
  };
  mix(guess.next.data());
  const double draws = static_cast<double>(guess.scatter.size()) / static_cast<double>(width);
  const double blur =
      std::inner_product(found.weights.begin(), found.weights.end(), found.squares.begin(), 0.0);
  if (std::inner_product(guess.scatter.begin(), guess.scatter.end(), guess.scatter.begin(), 0.0) <=
      draws * blur) {
    add(1 - guess.ending);
  } else {
    std::vector<double> point(width);
    for (size_t at = 0; at < guess.scatter.size(); at += width) {
      for (size_t axis = 0; axis < width; ++axis)
        point[axis] = guess.next[axis] + guess.scatter[at + axis];
      mix(point.data());
      add((1 - guess.ending) / draws);
    }
  }
  std::ranges::sort(pair.atoms, {}, &Samples::Atom::next_state);
  return pair;
}

// In many dimensions, or with noise, the nearest rows say little.
bool SuitsAnchors(const LocalModel::Errors& errors) {
  constexpr double kNearlySure = 0.02;
  return errors.motion < kNearlySure && errors.reward < kNearlySure && errors.ending < 0.75;
}

}  // namespace

Fitted FitAnchors(const Setup& setup, int32_t actions, const KeptRows& kept, bool only_if_sure,
                  Job& job) {
  const size_t width = kept.width;
  RETURN_IF_ERROR(
      ReserveMemory("the anchors", static_cast<double>(kept.rows.size() * (24 * width + 30))));
  const LocalModel local(kept, actions, job);
  if (only_if_sure && !SuitsAnchors(local.errors())) return nullptr;
  const auto rule = std::make_shared<AnchorRule>();
  rule->actions = actions;
  rule->minimize = setup.minimize;
  rule->scales = local.scales();
  rule->anchors = PlaceAnchors(kept, local);
  rule->index = std::make_shared<const Neighbours>(rule->anchors, width);
  const auto states = static_cast<int32_t>(rule->anchors.size() / width);

  constexpr size_t kGrain = 64;
  std::vector<Pair> pairs(static_cast<size_t>(states) * actions);
  job.For(pairs.size(), kGrain, [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k) {
      if (const auto action = static_cast<int32_t>(k % actions); local.Tried(action))
        pairs[k] = PairAt(&rule->anchors[k / actions * width], action, local, *rule->index);
    }
  });
  PairColumns columns;
  Array<size_t> places;  // Of the model's pairs among those.
  double reaches = 0;
  for (size_t k = 0; k < pairs.size(); ++k) {
    if (pairs[k].atoms.empty()) continue;
    for (const Samples::Atom& atom : pairs[k].atoms) columns.Add(atom, atom.count);
    columns.EndPair(static_cast<int32_t>(k / actions), static_cast<int32_t>(k % actions));
    places.push_back(k);
    reaches += pairs[k].reach;
  }
  ASSIGN_OR_RETURN(const Model model, columns.Build(states));

  double size = 0;
  for (const KeptRows::Row& row : kept.rows) size += std::abs(row.reward);
  size = size > 0 ? size / static_cast<double>(kept.rows.size()) : 1;
  Array<double> curious = model.reward;
  for (size_t i = 0; i < places.size() && reaches > 0; ++i) {
    const double reach = pairs[places[i]].reach * static_cast<double>(places.size()) / reaches;
    curious[i] += setup.sign() * kBonus * size * std::min(reach, kMostReach);
  }
  Array<double> values;  // The second solve starts from those of the first.
  const auto solve = [&](double gamma, View<double> reward, AnchorRule& own) -> absl::Status {
    constexpr double kTolerance = 1e-3;  // Of the mean reward's size.
    engine::Monitor monitor({.tolerance = kTolerance * size}, job);
    criteria::Query query{criteria::Discounted{gamma, /*q=*/true}, nullptr, setup.minimize, reward};
    if (gamma == setup.gamma) query.initial_values = values;
    ASSIGN_OR_RETURN(criteria::Solution found, criteria::Solve(model, query, monitor));
    values = std::move(found.values);
    own.anchor_q.assign(pairs.size(), NAN);
    for (size_t i = 0; i < places.size(); ++i) own.anchor_q[places[i]] = found.q[i];
    return absl::OkStatus();
  };
  const auto explorer = std::make_shared<AnchorRule>(*rule);
  RETURN_IF_ERROR(solve(setup.gamma, {}, *rule));
  RETURN_IF_ERROR(solve(std::min(setup.gamma, kMostExploringGamma), curious, *explorer));
  return EstimateOf(rule, explorer);
}

}  // namespace markval::learn::adaptive
