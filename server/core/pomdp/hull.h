#ifndef MARKVAL_SERVER_CORE_POMDP_HULL_H_
#define MARKVAL_SERVER_CORE_POMDP_HULL_H_

#include <atomic>
#include <vector>

#include "server/core/pomdp/problem.h"

namespace markval::pomdp {

// A belief as a weighted sum of the beliefs of nodes.
struct Part {
  int32_t node;
  double weight;
};
using Mixture = std::vector<Part>;

// Beliefs, each with an upper bound on the value of each action. An action's value is convex, so
// these bound it at any mixture of them. The first nodes are the corners, where the state is known:
// that of state s in stage t is t * states + s.
class Hull {
 public:
  // A mixture may miss its belief by this much in all, which the final bound must allow for.
  static constexpr double kNegligibleShare = 1e-14;

  explicit Hull(const Problem& problem);

  int32_t size() const { return static_cast<int32_t>(points_.size()); }
  int32_t corners() const { return problem_.stages() * problem_.states; }
  const Point& point(int32_t node) const { return points_[node]; }
  // For each node and action. Call Update for a node after changing its values or any corner's.
  Array<double>& q() { return q_; }
  const Array<double>& q() const { return q_; }
  void Update(int32_t node);
  // A node whose values are those of `origin`.
  int32_t Add(Point point, const Mixture& origin);

  // Sets the bound of each action at a mixture, and returns the greatest.
  double Mix(const Mixture& mixture, double* values) const {
    const size_t actions = problem_.actions;
    double best = -HUGE_VAL;
    size_t a = 0;
    for (; a + 1 < actions; a += 2) {  // Two at a time, in one register.
      double first = 0;
      double second = 0;
      for (const auto& [node, weight] : mixture) {
        first += weight * q_[node * actions + a];
        second += weight * q_[node * actions + a + 1];
      }
      values[a] = first;
      values[a + 1] = second;
      best = std::max(best, std::max(first, second));
    }
    if (a == actions) return best;
    double last = 0;
    for (const auto& [node, weight] : mixture) last += weight * q_[node * actions + a];
    return std::max(best, values[a] = last);
  }

  Mixture OfCorners(const Point& point) const;
  // A mixture with about the least bound, by linear programming. The nodes of `hint` are tried
  // first. Thread-safe.
  Mixture Decompose(const Point& point, const Mixture& hint) const;
  // The given weights, cut back until they fit within the belief, and the rest on the corners.
  Mixture Complete(const Point& point, Mixture mixture) const;

  double work() const { return static_cast<double>(work_); }

 private:
  class Search;

  // The nodes other than corners that have one first state, in one place for a quick scan.
  struct Shelf {
    std::vector<int32_t> nodes;
    std::vector<uint64_t> masks;  // A bit for each state, modulo 64.
    std::vector<uint32_t> begin = {0};
    std::vector<int32_t> state;
    std::vector<float> chance;
  };

  const Problem& problem_;
  std::vector<Point> points_;
  Array<double> q_;
  Array<double> gains_;         // How far each of `q_` is below what the corners give.
  std::vector<Shelf> shelves_;  // For each corner.
  mutable std::atomic<int64_t> work_ = 0;
};

}  // namespace markval::pomdp

#endif  // MARKVAL_SERVER_CORE_POMDP_HULL_H_
