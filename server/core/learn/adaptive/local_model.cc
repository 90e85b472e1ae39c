#include "server/core/learn/adaptive/local_model.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "server/core/base/scramble.h"

namespace markval::learn::adaptive {
namespace {

// At a distance d within the reach, a row has the weight exp(-kFalling (d / reach)^2).
constexpr double kFalling = 3;
constexpr double kRidge = 0.003;  // On the slopes, with distances in reaches.
// Pooling leaves fewer anchors, so it must lessen the errors by this much.
constexpr double kWorthPooling = 0.005;
constexpr size_t kMostScatter = 12;
constexpr size_t kTested = 600;  // Rows.

}  // namespace

LocalModel::LocalModel(const KeptRows& kept, int32_t actions, Job& job)
    : kept_(kept), scales_(ScalesOf(kept)), rows_(actions), index_(actions) {
  for (int32_t i = 0; i < std::ssize(kept.rows); ++i) rows_[kept.rows[i].action].push_back(i);
  job.For(actions, 1, [&](size_t action, size_t /*end*/) {
    if (rows_[action].empty()) return;
    Array<double> points(rows_[action].size() * kept.width);
    for (size_t k = 0; k < rows_[action].size(); ++k)
      Scale(kept.rows[rows_[action][k]].from, &points[k * kept.width]);
    index_[action] = std::make_unique<Neighbours>(std::move(points), kept.width);
  });
  errors_ = Test(1, job);
  for (const size_t more : {4, 16}) {
    const Errors errors = Test(more, job);
    if (errors.motion + errors.reward > errors_.motion + errors_.reward - kWorthPooling) break;
    std::tie(pooling_, errors_) = std::pair(more, errors);
  }
}

void LocalModel::Scale(int32_t point, double* scaled) const {
  for (size_t axis = 0; axis < kept_.width; ++axis)
    scaled[axis] = scales_[axis] * kept_.point(point)[axis];
}

LocalModel::Prediction LocalModel::Predict(const double* point, int32_t action, size_t pooling,
                                           int32_t left_out) const {
  const auto width = static_cast<Eigen::Index>(kept_.width);
  thread_local Neighbours::Found found;
  index_[action]->Find(point, pooling * Neighbours::Usual(width), found);
  const auto count = static_cast<Eigen::Index>(found.size());
  Prediction out{.reach = std::sqrt(found.squares.back())};
  const double unit = out.reach > 0 ? 1 / out.reach : 0;
  // A column for each row. Those that end have a reward, and no motion.
  Eigen::MatrixXd inputs = Eigen::MatrixXd::Ones(width + 1, count);
  inputs.bottomRows(width) = unit * Eigen::Map<Eigen::MatrixXd>(found.offsets.data(), width, count);
  Eigen::MatrixXd motion = Eigen::MatrixXd::Zero(width, count);
  Eigen::VectorXd reward(count), weight(count), ends(count);
  for (Eigen::Index j = 0; j < count; ++j) {
    const int32_t i = rows_[action][found.index[j]];
    const KeptRows::Row& row = kept_.rows[i];
    weight[j] = i == left_out ? 1e-12 : std::exp(-kFalling * found.squares[j] * unit * unit);
    reward[j] = row.reward;
    ends[j] = row.to < 0 ? 1 : 0;
    for (Eigen::Index axis = 0; row.to >= 0 && axis < width; ++axis)
      motion(axis, j) = scales_[axis] * (kept_.point(row.to)[axis] - kept_.point(row.from)[axis]);
  }
  const auto regress = [&](const Eigen::VectorXd& own) {
    const Eigen::MatrixXd weighted = inputs * own.asDiagonal();
    Eigen::MatrixXd gram = weighted.lazyProduct(inputs.transpose());
    gram.diagonal().tail(width).array() += kRidge;
    return Eigen::MatrixXd(gram.llt().solve(weighted));
  };
  Eigen::MatrixXd fit = regress(weight);
  out.reward = std::clamp(fit.row(0).dot(reward), reward.minCoeff(), reward.maxCoeff());
  if (ends.sum() > 0) {
    out.ending = weight.dot(ends) / weight.sum();
    if (pooling == 1 && left_out == KeptRows::kNone) {  // This finds a sharp edge better.
      index_[action]->Mix(found);
      out.ending =
          std::min(1.0, Eigen::Map<Eigen::VectorXd>(found.weights.data(), count).dot(ends));
    }
    if (ends.minCoeff() == 1) return {out.reward, 1, out.reach};
    fit = regress(weight.cwiseProduct((1 - ends.array()).matrix()));
  }
  const Eigen::MatrixXd slopes = motion.lazyProduct(fit.transpose());
  out.next.resize(width);
  Eigen::Map<Eigen::VectorXd>(out.next.data(), width) =
      Eigen::Map<const Eigen::VectorXd>(point, width) + slopes.col(0);
  for (Eigen::Index j = 0; j < count && out.scatter.size() < kMostScatter * width; ++j) {
    for (Eigen::Index axis = 0; ends[j] == 0 && axis < width; ++axis)
      out.scatter.push_back(motion(axis, j) - slopes.row(axis).dot(inputs.col(j)));
  }
  Eigen::Map<Eigen::MatrixXd> scatter(out.scatter.data(), width, std::ssize(out.scatter) / width);
  scatter.colwise() -= Eigen::VectorXd(scatter.rowwise().mean());
  return out;
}

LocalModel::Errors LocalModel::Test(size_t pooling, Job& job) const {
  constexpr size_t kGrain = 50;
  const auto width = static_cast<Eigen::Index>(kept_.width);
  // A column for each row, with its motion, reward and end.
  Eigen::ArrayXXd truth = Eigen::ArrayXXd::Zero(width + 2, kTested);
  Eigen::ArrayXXd error = truth;
  job.For(kTested, kGrain, [&](size_t begin, size_t end) {
    std::vector<double> from(width), to(width);
    for (auto k = static_cast<Eigen::Index>(begin); std::cmp_less(k, end); ++k) {
      const auto i = static_cast<int32_t>(Scramble(k) % kept_.rows.size());
      const KeptRows::Row& row = kept_.rows[i];
      Scale(row.from, from.data());
      const Prediction guess = Predict(from.data(), row.action, pooling, i);
      error(width, k) = (truth(width, k) = row.reward) - guess.reward;
      error(width + 1, k) = (truth(width + 1, k) = row.to < 0 ? 1 : 0) - guess.ending;
      if (row.to < 0 || guess.next.empty()) continue;
      Scale(row.to, to.data());
      for (Eigen::Index axis = 0; axis < width; ++axis) {
        truth(axis, k) = to[axis] - from[axis];
        error(axis, k) = to[axis] - guess.next[axis];
      }
    }
  });
  const Eigen::ArrayXd spread = (truth.colwise() - truth.rowwise().mean()).square().rowwise().sum();
  const Eigen::ArrayXd missed = error.square().rowwise().sum();
  const auto share = [](double part, double all) { return all > 0 ? part / all : 0; };
  // A reward that is nearly constant is no reason to blur the motion.
  return {share(missed.head(width).sum(), spread.head(width).sum()),
          share(missed[width], truth.row(width).square().sum()),
          share(missed[width + 1], spread[width + 1])};
}

}  // namespace markval::learn::adaptive
