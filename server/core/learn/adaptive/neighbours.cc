#include "server/core/learn/adaptive/neighbours.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace markval::learn::adaptive {
namespace {

constexpr double kNearness = 0.03;
constexpr int kMostMixed = 16;
using Small = Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kMostMixed, 1>;
using Gram = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, kMostMixed, kMostMixed>;

}  // namespace

std::vector<double> ScalesOf(const KeptRows& kept) {
  const auto count = static_cast<Eigen::Index>(kept.point_count());
  const Eigen::Map<const Eigen::MatrixXf> points(kept.points.data(),
                                                 static_cast<Eigen::Index>(kept.width), count);
  std::vector<double> scales(kept.width);
  for (Eigen::Index axis = 0; axis < points.rows(); ++axis) {
    const Eigen::ArrayXd values = points.row(axis).cast<double>().array() - points(axis, 0);
    const double variance = (values - values.mean()).square().mean();
    scales[axis] = variance > 0 ? 1 / std::sqrt(variance) : 0;
  }
  return scales;
}

void Neighbours::Find(const double* point, size_t count, Found& found) const {
  found.index.resize(count);
  found.squares.resize(count);
  found.index.resize(index_.Find(point, found.index, found.squares.data()));
  found.squares.resize(found.size());
  found.offsets.resize(found.size() * width_);
  for (size_t j = 0; j < found.size(); ++j) {
    for (size_t axis = 0; axis < width_; ++axis)
      found.offsets[j * width_ + axis] = points_[found.index[j] * width_ + axis] - point[axis];
  }
}

// An active-set method (Wolfe 1976). The neighbour that helps most joins the mixture. The weights
// then move towards the best that sum to 1, and one that reaches 0 on the way leaves.
void Neighbours::Mix(Found& found) const {
  const auto count = static_cast<Eigen::Index>(found.size());
  found.weights.assign(count, 0);
  if (count == 0) return;
  const Eigen::Map<const Eigen::MatrixXd> z(found.offsets.data(), static_cast<Eigen::Index>(width_),
                                            count);
  const double size = found.squares.back();
  std::array<Eigen::Index, kMostMixed> active{};
  Small w = Small::Ones(1);
  Eigen::VectorXd miss(width_);
  for (int step = 0; step < 2 * kMostMixed && w.size() < kMostMixed; ++step) {
    miss.setZero();
    for (Eigen::Index i = 0; i < w.size(); ++i) miss += w[i] * z.col(active[i]);
    const auto slope = [&](Eigen::Index j) {
      return 2 * z.col(j).dot(miss) + kNearness * found.squares[j];
    };
    Eigen::Index best = -1;
    double least = slope(active[0]) - 1e-5 * size;
    for (Eigen::Index j = 0; j < count; ++j) {
      if (const double own = slope(j); own < least) std::tie(best, least) = std::pair(j, own);
    }
    if (best < 0) break;
    active[w.size()] = best;
    w.conservativeResizeLike(Small::Zero(w.size() + 1));
    for (bool blocked = true; blocked;) {
      const Eigen::Index m = w.size();
      Gram gram(m, m);
      Small cost(m);
      for (Eigen::Index i = 0; i < m; ++i) {
        for (Eigen::Index j = 0; j <= i; ++j)
          gram(i, j) = z.col(active[i]).dot(z.col(active[j])) + size;
        gram(i, i) += 1e-9 * size;
        cost[i] = kNearness * found.squares[active[i]] / 2;
      }
      const Eigen::LLT<Gram> factors(gram);
      const Small u = factors.solve(Small::Ones(m));
      const Small v = factors.solve(cost);
      const Small goal = (1 + v.sum()) / u.sum() * u - v;
      double share = 1;
      Eigen::Index leaving = -1;
      for (Eigen::Index i = 0; i < m; ++i) {
        if (goal[i] < 0 && w[i] / (w[i] - goal[i]) < share)
          std::tie(leaving, share) = std::pair(i, w[i] / (w[i] - goal[i]));
      }
      if (goal.allFinite()) w += share * (goal - w);
      if (blocked = leaving >= 0; !blocked) continue;
      active[leaving] = active[m - 1];
      w[leaving] = w[m - 1];
      w.conservativeResize(m - 1);
    }
  }
  w = w.cwiseMax(0);
  for (Eigen::Index i = 0; i < w.size(); ++i) found.weights[active[i]] += w[i] / w.sum();
}

}  // namespace markval::learn::adaptive
