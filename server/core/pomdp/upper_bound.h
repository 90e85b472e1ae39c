#ifndef MARKVAL_SERVER_CORE_POMDP_UPPER_BOUND_H_
#define MARKVAL_SERVER_CORE_POMDP_UPPER_BOUND_H_

#include <vector>

#include "server/core/pomdp/hull.h"
#include "server/core/pomdp/lower_bound.h"

namespace markval::pomdp {

// An upper bound on a POMDP's value. Each belief that follows a node is written as a mixture of
// nodes, which makes a finite problem in which the agent learns which node was drawn, but only
// after its next action. Its value is the fast informed bound of an augmented model (Poupart, Kim
// and Kim 2011). New nodes go where that problem's best policy gains most from what it should not
// know.
class UpperBound {
 public:
  // Starts from the corners alone, with `q` for each of their actions if there is no horizon.
  UpperBound(const Problem& problem, View<double> q);

  double Value() const { return value_; }
  // The best action by the corners' bounds alone.
  int32_t Action(const Belief& belief, int32_t stage) const;
  // The nodes that the policy visits most, the newest first.
  std::vector<Point> Busiest(size_t count) const;
  double bytes() const {
    return (100.0 + 4.0 * problem_.actions) * static_cast<double>(edges_.size()) +
           32 * static_cast<double>(parts_);
  }
  double work() const { return work_ + hull_.work(); }

  // Grows by a small share, and solves again.
  void Improve(const LowerBound& lower, double gap);

 private:
  // One observation after a pair, which is a node and an action. Edge 0 leads to the start.
  struct Edge {
    int32_t pair;
    int32_t observation;
    double chance;
    Mixture mixture;
    double error = HUGE_VAL;  // About what the mixture adds to the bound, if taken.
    int32_t examined = -1;    // The round in which that was found.
    bool promoted = false;
    double flow = 0;  // The discounted times that the policy takes it.
  };
  // Until it is opened, a pair has no edges, and its bound is that of its node's origin.
  struct Pair {
    bool open() const { return first_edge >= 0; }

    int32_t first_edge = -1;
    int32_t edges = 0;
    double reward = 0;
    double flow = 0;
  };
  struct Node {
    Mixture origin;  // Of earlier nodes.
    double error = 0;
    double lower = NAN;  // Its lower bound, if it has been found in this round.
  };
  // Work on an edge, or else the opening of a pair.
  struct Task {
    auto operator<=>(const Task&) const = default;

    double priority;
    int32_t edge;
    int32_t pair;
  };

  Point PointOf(const Edge& edge) const;
  void Open(int32_t pair);
  double BackUp(const Pair& pair, double* scratch) const;
  void FollowOrigin(int32_t node, double* scratch);
  // One backup of every pair, each from the values so far.
  void SweepInPlace();
  // One backup of every pair at once. Returns how far the result may still be from its limit.
  double SweepTogether();
  void Solve(double slack, int sweeps);
  void FindFlows(double gap);
  // Makes an edge's belief a node, and returns that.
  int32_t Promote(Edge& edge, double gap);
  void Examine(Edge& edge, const LowerBound& lower) const;
  std::vector<Task> Tasks(double gap) const;

  const Problem& problem_;
  Hull hull_;
  std::vector<Node> nodes_;
  std::vector<Pair> pairs_;
  std::vector<Edge> edges_;
  double value_ = HUGE_VAL;
  int32_t round_ = 0;
  size_t parts_ = 0;
  double work_ = 0;
};

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_UPPER_BOUND_H_
