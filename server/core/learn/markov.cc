#include "server/core/learn/markov.h"

#include <Eigen/Cholesky>
#include <cmath>

#include "absl/container/flat_hash_map.h"

namespace markval::learn {

namespace {

constexpr double kRounding = 1e-6;

// A regression of TD errors on what went before them, with a column for each step.
struct Regression {
  Regression(Eigen::MatrixXd past, Eigen::VectorXd surprises) {
    past.colwise() -= Eigen::VectorXd(past.rowwise().mean());
    surprises.array() -= surprises.mean();
    const Eigen::VectorXd score = past * surprises;
    const auto solve = [&](const Eigen::MatrixXd& terms) -> Eigen::VectorXd {
      Eigen::MatrixXd products = terms.lazyProduct(terms.transpose());
      products.diagonal().array() += kRounding * kRounding * products.trace();
      return products.ldlt().solve(score);
    };
    predicted = score.dot(solve(past));
    share = predicted / surprises.squaredNorm();
    chi_squared = score.dot(solve(past * surprises.asDiagonal()));
  }

  double predicted;    // The sum of the squares of the predictions.
  double share;        // Of the variance.
  double chi_squared;  // Of a score test that allows for errors of unequal size (White 1980).
};

}  // namespace

// The past is the last TD error, the mean of all so far, the last reward and the change in value.
void CheckMarkov(View<PastStep> steps, bool fitted, MeanValue& mean) {
  constexpr double kLeastShare = 0.004;
  // A fit's own errors also last from step to step, so the past must then predict more: for
  // chi-squared with four degrees of freedom, and as a share of the values.
  const double beyond_chance = fitted ? 150 : 40;
  const double least_size = fitted ? 0.01 : kRounding;
  // They let the last step predict up to this share. In the mean of all steps they mostly cancel.
  constexpr double kShareOfRoughFit = 0.06;
  constexpr Eigen::Index kMeanSoFar = 1;
  std::vector<std::pair<double, double>> so_far(steps.size());  // The TD errors' sum and number.
  Eigen::MatrixXd past(4, steps.size());
  Eigen::VectorXd surprises(steps.size());
  Eigen::Index count = 0;
  double size = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const PastStep& step = steps[i];
    if (step.previous < 0) continue;
    const PastStep& last = steps[step.previous];
    so_far[i] = {so_far[step.previous].first + last.surprise, so_far[step.previous].second + 1};
    if (!step.tested) continue;
    past.col(count) << last.surprise, so_far[i].first / (so_far[i].second + 1), last.reward,
        last.value - step.value;
    surprises[count++] = step.surprise;
    size += step.value * step.value;
  }
  if (static_cast<double>(count) < beyond_chance) return;
  const Regression found(past.leftCols(count), surprises.head(count));
  if (!(found.share > kLeastShare && found.chi_squared > beyond_chance &&
        found.predicted > least_size * least_size * size))
    return;
  if (fitted && found.share < kShareOfRoughFit &&
      !(Regression(past.row(kMeanSoFar).head(count), surprises.head(count)).share > kLeastShare))
    return;
  mean.interval.reset();
  mean.no_interval = fmt::format(
      "the states are not Markov: an episode's past predicts {:.2g}% of the variance of its TD "
      "errors. Add to the state what is missing, or something that sums up the past",
      100 * found.share);
  mean.warnings.push_back(mean.no_interval);
}

void FirstSteps::Add(const Steps& steps) {
  constexpr int64_t kMost = 1 << 16;
  for (size_t i = 0; i < steps.size() && steps.first + static_cast<int64_t>(i) < kMost; ++i) {
    if (steps.slot[i] >= std::ssize(last_of_slot_)) last_of_slot_.resize(steps.slot[i] + 1, -1);
    const int32_t last =
        std::exchange(last_of_slot_[steps.slot[i]], static_cast<int32_t>(rows_.size()));
    rows_.push_back({steps.reward[i], steps.state.index[i], steps.action[i],
                     steps.Terminated(i) ? -1 : steps.next_state.index[i],
                     steps.fresh[i] ? -1 : last});
  }
}

void FirstSteps::Exchange(Archive& archive) {
  archive("rows", rows_);
  archive("last_of_slot", last_of_slot_);
  if (!archive.loading()) return;
  const int32_t states = archive.spaces->states.size();
  const auto valid = [&](const Row& row) {
    return row.state >= 0 && row.state < states && row.next_state < states &&
           row.previous < &row - rows_.data();
  };
  archive.Require(
      std::ranges::all_of(rows_, valid) &&
          std::ranges::all_of(last_of_slot_, [&](int32_t i) { return i < std::ssize(rows_); }),
      "rows");
}

std::vector<PastStep> FirstSteps::Judged(const Estimate& estimate, double gamma) const {
  constexpr double kLeastVisits = 30;  // With fewer, taking off their mean would tie them together.
  Array<int32_t> states;
  states.reserve(2 * rows_.size());
  for (const Row& row : rows_)
    states.insert(states.end(), {row.state, std::max(row.next_state, 0)});
  std::vector<Knowledge> known(states.size());
  estimate.Assess({states}, /*exploring=*/false, known, {});
  std::vector<PastStep> steps(rows_.size());
  absl::flat_hash_map<std::pair<int32_t, int32_t>, std::pair<double, double>>
      pairs;  // Sum and count.
  for (size_t i = 0; i < rows_.size(); ++i) {
    const Row& row = rows_[i];
    const double later = row.next_state < 0 ? 0 : known[2 * i + 1].value;
    steps[i] = {row.previous, row.reward, known[2 * i].value, row.reward + gamma * later};
    auto& [sum, count] = pairs[{row.state, row.action}];
    sum += steps[i].surprise;
    ++count;
  }
  for (size_t i = 0; i < rows_.size(); ++i) {
    const auto [sum, count] = pairs[{rows_[i].state, rows_[i].action}];
    steps[i].surprise -= sum / count;
    steps[i].tested = count >= kLeastVisits;
  }
  return steps;
}

}  // namespace markval::learn
