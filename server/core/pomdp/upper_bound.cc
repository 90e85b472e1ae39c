#include "server/core/pomdp/upper_bound.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <utility>

namespace markval::pomdp {

UpperBound::UpperBound(const Problem& problem, View<double> q)
    : problem_(problem), hull_(problem), nodes_(hull_.size()), pairs_(hull_.q().size()) {
  std::ranges::copy(q, hull_.q().begin());
  edges_.push_back({-1, -1, 1, hull_.OfCorners({problem.start})});
  for (int32_t pair = 0; pair < std::ssize(pairs_); ++pair) {
    problem.monitor.job().PollAt(pair);
    Open(pair);
  }
  Solve(0, 20);
}

int32_t UpperBound::Action(const Belief& belief, int32_t stage) const {
  std::vector<double> q(problem_.actions);
  hull_.Mix(hull_.OfCorners({belief, stage}), q.data());
  return static_cast<int32_t>(std::ranges::max_element(q) - q.begin());
}

std::vector<Point> UpperBound::Busiest(size_t count) const {
  std::vector<std::pair<double, int32_t>> busy;
  for (int32_t node = 0; node < hull_.size(); ++node) {
    double flow = 0;
    for (int32_t a = 0; a < problem_.actions; ++a) flow += pairs_[node * problem_.actions + a].flow;
    // A factor that changes with the round gives the less busy their turns.
    const double luck = std::fmod(0.618034 * node + 0.414214 * round_, 1) + 1e-3;
    if (flow > 0) busy.emplace_back(-std::sqrt(flow) / luck, node);
  }
  count = std::min(count, busy.size());
  std::ranges::nth_element(busy, busy.begin() + count);
  busy.resize(count);
  std::ranges::sort(busy, std::greater(), [&](const auto& entry) {
    return std::pair(hull_.point(entry.second).stage, entry.second);
  });
  std::vector<Point> points;
  points.reserve(busy.size());
  for (const auto& [unused, node] : busy) points.push_back(hull_.point(node));
  return points;
}

Point UpperBound::PointOf(const Edge& edge) const {
  if (edge.pair < 0) return {problem_.start};
  Point point = hull_.point(edge.pair / problem_.actions);
  Observe(problem_.pomdp, edge.pair % problem_.actions, edge.observation, point.belief);
  point.stage = problem_.Next(point.stage);
  return point;
}

void UpperBound::Open(int32_t pair) {
  const auto& [belief, stage] = hull_.point(pair / problem_.actions);
  const int32_t action = pair % problem_.actions;
  Pair& opened = pairs_[pair];
  opened.first_edge = static_cast<int32_t>(edges_.size());
  opened.reward = problem_.Reward(belief, action);
  if (problem_.Last(stage)) return;
  for (const Branch& branch : Branches(problem_.pomdp, belief, action)) {
    edges_.push_back({pair, branch.observation, branch.chance,
                      hull_.OfCorners({branch.belief, problem_.Next(stage)})});
    ++opened.edges;
  }
}

double UpperBound::BackUp(const Pair& pair, double* scratch) const {
  double future = 0;
  for (const Edge& edge : std::span(edges_).subspan(pair.first_edge, pair.edges))
    future += edge.chance * hull_.Mix(edge.mixture, scratch);
  return pair.reward + problem_.gamma * future;
}

void UpperBound::FollowOrigin(int32_t node, double* scratch) {
  if (nodes_[node].origin.empty()) return;
  hull_.Mix(nodes_[node].origin, scratch);
  for (int32_t a = 0, pair = node * problem_.actions; a < problem_.actions; ++a, ++pair) {
    if (!pairs_[pair].open()) hull_.q()[pair] = scratch[a];
  }
}

void UpperBound::SweepInPlace() {
  std::vector<double> scratch(problem_.actions);
  // The newest first, since they tend to follow the others.
  for (size_t pair = pairs_.size(); pair-- > 0;) {
    problem_.monitor.job().PollAt(pair);
    if (pairs_[pair].open()) hull_.q()[pair] = BackUp(pairs_[pair], scratch.data());
  }
  for (int32_t node = hull_.corners(); node < hull_.size(); ++node)
    FollowOrigin(node, scratch.data());
}

double UpperBound::SweepTogether() {
  Array<double>& q = hull_.q();
  Array<double> backed(q.size());
  problem_.monitor.job().For(q.size(), 512, [&](size_t begin, size_t end) {
    std::vector<double> scratch(problem_.actions);
    for (size_t pair = begin; pair < end; ++pair) {
      if (pairs_[pair].open()) backed[pair] = BackUp(pairs_[pair], scratch.data());
    }
  });
  double most = -HUGE_VAL;
  double busy = 0;  // The change at the start, if all of these were repeated for ever.
  double flow = 0;
  for (size_t pair = 0; pair < q.size(); ++pair) {
    if (!pairs_[pair].open()) continue;
    most = std::max(most, backed[pair] - q[pair]);
    busy += pairs_[pair].flow * (backed[pair] - q[pair]);
    flow += pairs_[pair].flow;
  }
  // Where all values fall, the limit is at least this much lower still (MacQueen 1966).
  const double shift =
      problem_.horizon == 0 && most < 0 ? most * problem_.gamma / (1 - problem_.gamma) : 0;
  for (size_t pair = 0; pair < q.size(); ++pair) {
    if (pairs_[pair].open()) q[pair] = backed[pair] + shift;
  }
  std::vector<double> scratch(problem_.actions);
  for (int32_t node = hull_.corners(); node < hull_.size(); ++node)
    FollowOrigin(node, scratch.data());
  if (problem_.horizon > 0 && round_ == 0) return 0;
  return flow == 0 ? HUGE_VAL : std::abs(busy - std::min(most, 0.0) * flow);
}

void UpperBound::Solve(double slack, int sweeps) {
  parts_ = 0;
  for (const Edge& edge : edges_) parts_ += edge.mixture.size() + 2;
  const double sweep_work = static_cast<double>(parts_) * (problem_.actions + 1) / 2;
  SweepInPlace();
  work_ += sweep_work;
  do {
    work_ += sweep_work;
  } while (SweepTogether() > slack && --sweeps > 0 && !problem_.monitor.OutOfTime());
  for (int32_t node = hull_.corners(); node < hull_.size(); ++node) hull_.Update(node);
  std::vector<double> scratch(problem_.actions);
  value_ = std::min(value_, hull_.Mix(edges_[0].mixture, scratch.data()));
}

// Flow is pushed on from pair to pair until little is left. Actions that nearly tie share it, since
// all of their bounds must fall.
void UpperBound::FindFlows(double gap) {
  constexpr double kLeast = 1e-6;
  const int32_t actions = problem_.actions;
  std::vector<double> waiting(pairs_.size(), 0);
  std::vector<double> q(actions);
  std::vector<float> shares(edges_.size() * actions, -1);
  for (Pair& pair : pairs_) pair.flow = 0;
  for (Edge& edge : edges_) edge.flow = 0;
  const auto spread = [&](const Mixture& mixture, int32_t action, double flow) {
    for (const auto& [node, weight] : mixture) waiting[node * actions + action] += flow * weight;
    work_ += 2.0 * static_cast<double>(mixture.size());
  };
  const auto take = [&](size_t e, double flow) {
    Edge& edge = edges_[e];
    edge.flow += flow;
    const std::span<float> share(&shares[e * actions], actions);
    if (share[0] < 0) {
      const double best = hull_.Mix(edge.mixture, q.data());
      double total = 0;
      for (double& value : q)
        total += value = std::max(0.0, 1 - (best - value) / (3 * problem_.rate() * gap));
      std::ranges::transform(q, share.begin(), [&](double value) { return value / total; });
    }
    for (int32_t a = 0; a < actions; ++a) {
      if (share[a] > 0) spread(edge.mixture, a, flow * share[a]);
    }
  };
  take(0, 1);
  double left = 1;
  for (int pass = 0; pass < 8 && left > 0.02; ++pass) {
    for (int32_t at = 0; at < std::ssize(pairs_); ++at) {
      if (waiting[at] < kLeast) continue;
      problem_.monitor.job().PollAt(at);
      Pair& pair = pairs_[at];
      const double flow = std::exchange(waiting[at], 0);
      pair.flow += flow;
      if (!pair.open()) spread(nodes_[at / actions].origin, at % actions, flow);
      for (int32_t e = pair.first_edge; e < pair.first_edge + pair.edges; ++e)
        take(e, flow * problem_.gamma * edges_[e].chance);
    }
    left = std::reduce(waiting.begin(), waiting.end());
  }
  // What is left is taken to stay where it is.
  for (size_t at = 0; at < pairs_.size(); ++at) {
    const double flow =
        problem_.horizon == 0 && left > 0.02 ? waiting[at] / problem_.rate() : waiting[at];
    pairs_[at].flow += flow;
    for (int32_t e = pairs_[at].first_edge; e < pairs_[at].first_edge + pairs_[at].edges; ++e)
      edges_[e].flow += flow * problem_.gamma * edges_[e].chance;
  }
}

// A mixture tells the agent which node it is at. The lower bound says about what that is worth.
void UpperBound::Examine(Edge& edge, const LowerBound& lower) const {
  const Point point = PointOf(edge);
  std::vector<double> q(problem_.actions);
  double upper = hull_.Mix(edge.mixture, q.data());
  Mixture mixture = hull_.Decompose(point, edge.mixture);
  if (const double found = hull_.Mix(mixture, q.data()); found < upper) {
    upper = found;
    edge.mixture = std::move(mixture);
  }
  const double value = lower.Value(point.belief, point.stage);
  double informed = 0;
  double largest = 0;
  for (const auto& [node, weight] : edge.mixture) {
    informed += weight * nodes_[node].lower;
    largest = std::max(largest, weight);
  }
  // The second term allows for what the lower bound has yet to learn.
  edge.error =
      std::min(informed - value + (1 - largest) * problem_.rate() * (upper - value), upper - value);
  if (largest > 1 - 1e-12) edge.error = 0;
  edge.examined = round_;
}

int32_t UpperBound::Promote(Edge& edge, double gap) {
  const Point point = PointOf(edge);
  // A node with a trace of some state would be of no use to a belief that has less, so the least
  // likely states are left to the corners, unless that was tried and cost too much.
  std::vector<double> sorted = point.belief.chance;
  std::ranges::sort(sorted);
  std::vector<double> q(problem_.actions);
  const double spread =
      hull_.Mix(hull_.OfCorners(point), q.data()) - hull_.Mix(edge.mixture, q.data()) + gap;
  double spare = std::exchange(edge.promoted, true)
                     ? 0
                     : 0.05 * std::min(edge.error, problem_.rate() * gap) / spread;
  size_t dropped = 0;
  while (dropped + 2 < sorted.size() && (spare -= sorted[dropped]) > 0) ++dropped;
  Point own{{}, point.stage};
  for (size_t k = 0; k < sorted.size(); ++k) {
    if (point.belief.chance[k] < sorted[dropped]) continue;
    own.belief.state.push_back(point.belief.state[k]);
    own.belief.chance.push_back(point.belief.chance[k]);
  }
  const double kept = std::reduce(own.belief.chance.begin(), own.belief.chance.end());
  for (double& chance : own.belief.chance) chance /= kept;
  Mixture origin =
      own.belief.size() == sorted.size() ? edge.mixture : hull_.Decompose(own, edge.mixture);
  const int32_t node = hull_.Add(std::move(own), origin);
  nodes_.push_back({std::move(origin), std::exchange(edge.error, 0)});
  pairs_.resize(hull_.q().size());
  edge.mixture = hull_.Complete(point, {{node, kept}});
  return node;
}

std::vector<UpperBound::Task> UpperBound::Tasks(double gap) const {
  const double usual = problem_.rate() * gap;
  std::vector<Task> tasks;
  for (int32_t e = 0; e < std::ssize(edges_); ++e) {
    const Edge& edge = edges_[e];
    if (edge.flow == 0 || edge.mixture.size() == 1) continue;
    // An error that was found long ago may have grown.
    const double error =
        edge.examined < 0 ? 4 * usual : edge.error + 0.02 * usual * (round_ - edge.examined);
    tasks.push_back({edge.flow * error, e, -1});
  }
  for (int32_t pair = 0; pair < std::ssize(pairs_); ++pair) {
    if (pairs_[pair].open() || pairs_[pair].flow == 0) continue;
    tasks.push_back(
        {pairs_[pair].flow * std::max(nodes_[pair / problem_.actions].error, usual), -1, pair});
  }
  return tasks;
}

void UpperBound::Improve(const LowerBound& lower, double gap) {
  constexpr size_t kEdgesTogether = 16;
  const int32_t actions = problem_.actions;
  Job& job = problem_.monitor.job();
  ++round_;
  const double before = work();
  FindFlows(gap);
  job.For(nodes_.size(), 64, [&](size_t begin, size_t end) {
    for (size_t node = begin; node < end; ++node)
      nodes_[node].lower = lower.Value(hull_.point(node).belief, hull_.point(node).stage);
  });
  std::priority_queue<Task> tasks({}, Tasks(gap));
  const double least = tasks.empty() ? 0 : 1e-3 * tasks.top().priority;
  auto budget = static_cast<int64_t>(
      32 + 0.1 * (edges_.size() - 0.75 * pairs_[hull_.corners() * actions - 1].first_edge));
  std::vector<double> scratch(actions);
  // Opens a node's best action next, if that is still closed.
  const auto go_on = [&](int32_t node, double flow, double priority) {
    const double* const q = &hull_.q()[int64_t{node} * actions];
    const auto pair = static_cast<int32_t>(std::max_element(q, q + actions) - hull_.q().data());
    if (pairs_[pair].open()) return;
    pairs_[pair].flow = std::max(pairs_[pair].flow, flow);
    tasks.push({priority, -1, pair});
  };
  while (!tasks.empty() && tasks.top().priority > least && budget > 0 &&
         !problem_.monitor.OutOfTime()) {
    std::vector<int32_t> wave;  // The edges to examine.
    std::vector<Task> opened;
    for (const double enough = tasks.top().priority / 4;
         !tasks.empty() && tasks.top().priority > enough && wave.size() < kEdgesTogether;) {
      const Task task = tasks.top();
      tasks.pop();
      if (task.edge >= 0 && edges_[task.edge].examined < round_) {
        wave.push_back(task.edge);
      } else if (task.edge >= 0) {
        Edge& edge = edges_[task.edge];
        // A node made since may be this very belief.
        Examine(edge, lower);
        --budget;
        if (edge.flow * edge.error < task.priority / 2) {
          tasks.push({edge.flow * edge.error, task.edge, -1});
          continue;
        }
        const int32_t node = Promote(edge, gap);
        nodes_[node].lower = lower.Value(hull_.point(node).belief, hull_.point(node).stage);
        go_on(node, edge.flow, task.priority);
      } else if (!pairs_[task.pair].open()) {
        Open(task.pair);
        opened.push_back(task);
        const Pair& pair = pairs_[task.pair];
        for (int32_t e = pair.first_edge; e < pair.first_edge + pair.edges; ++e) {
          edges_[e].flow = pair.flow * problem_.gamma * edges_[e].chance;
          wave.push_back(e);
        }
      }
    }
    job.For(wave.size(), 1, [&](size_t i, size_t /*end*/) { Examine(edges_[wave[i]], lower); });
    budget -= std::ssize(wave);
    work_ += static_cast<double>(wave.size() * 1000);
    for (const int32_t e : wave) tasks.push({edges_[e].flow * edges_[e].error, e, -1});
    for (const Task& task : opened) {
      hull_.q()[task.pair] = BackUp(pairs_[task.pair], scratch.data());
      hull_.Update(task.pair / actions);
      go_on(task.pair / actions, pairs_[task.pair].flow, task.priority / 2);
    }
  }
  const double sweeps = (work() - before) / (static_cast<double>(parts_) * (actions + 1) / 2);
  Solve(0.01 * gap, static_cast<int>(std::clamp(sweeps, 3.0, 1000.0)));
}

}  // namespace markval::pomdp
