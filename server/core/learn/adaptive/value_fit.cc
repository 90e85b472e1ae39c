#include "server/core/learn/adaptive/value_fit.h"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <ranges>

namespace markval::learn::adaptive {
namespace {

using trees::kBins;
using trees::Tree;

constexpr Tree::Shape kShape{.depth = 4, .least_leaf = 20, .least_z = 3.5, .shrinkage = 30};
constexpr float kRate = 0.5;
constexpr double kRidge = 10;           // In rows.
constexpr int kHats = 6;                // Of a column of numbers.
constexpr float kFarthest = 10;         // Of a number from the middle, in spreads.
constexpr int kMostIndicators = 12;     // Of a column of categories.
constexpr size_t kMostOfColumns = 150;  // Features.
constexpr size_t kBlock = 512;          // Rows whose products are summed in single precision.

}  // namespace

ValueFit::ValueFit(const Log& log, Rows rows, View<float> propensity, Array<int32_t> starts,
                   Job& job)
    : log_(log),
      rows_(std::move(rows)),
      propensity_(propensity),
      starts_(std::move(starts)),
      job_(job),
      features_(1),
      has_column_(log.points.width(), 0) {
  features_[0].table.fill(1);
}

// Hats rise and fall with the bin's number, and the constant takes the place of the first. The
// number itself carries a trend on into the tails.
void ValueFit::AddColumn(int32_t column) {
  if (std::exchange(has_column_[column], 1) || column_features_ >= kMostOfColumns) return;
  const auto add = [&](const auto& entry) {
    Table& table = features_.emplace_back(Table(), column).table;
    for (int bin = 0; bin < kBins; ++bin) table[bin] = entry(bin);
    ++column_features_;
  };
  const trees::Bins::Column& own = log_.points.bins.columns[column];
  const int last = static_cast<int>(own.cuts.size());
  const int hats = std::min(kHats - 1, last);
  for (int hat = 1; hat <= hats; ++hat) {
    add([&](int bin) {
      const float place = static_cast<float>((bin - 1) * hats) / static_cast<float>(last);
      return bin == 0 ? 0 : std::max(0.0F, 1 - std::abs(place - static_cast<float>(hat)));
    });
  }
  if (last >= kHats) {
    trends_.push_back(features_.size());
    const float middle = own.cuts[last / 2];
    const float spread = own.cuts[last - 1 - last / 4] - own.cuts[last / 4];
    add([&](int bin) {
      return bin == 0 ? 0
                      : std::clamp((own.cuts[std::clamp(bin - 2, 0, last - 1)] - middle) / spread,
                                   -kFarthest, kFarthest);
    });
  }
  for (int i = 2; i <= std::min<int>(kMostIndicators, std::ssize(own.of_category)); ++i)
    add([&](int bin) { return bin == i ? 1.0F : 0.0F; });
}

void ValueFit::Boost(Array<trees::Example> residuals, int count) {
  Array<trees::Example> examples;
  for (int i = 0; i < count; ++i) {
    job_.Poll();
    examples = residuals;
    Feature feature{.table = {}, .column = -1, .tree = Tree::Grow(log_.points, examples, kShape)};
    const Tree& tree = feature.tree;
    if (tree.depth == 0) return;
    feature.leaves = tree.Leaves(log_.points);
    for (auto& [point, target] : residuals)
      target -= kRate * tree.nodes[feature.leaves[point]].value;
    float largest = 0;
    for (size_t node = 0; node < tree.nodes.size(); ++node) {
      largest = std::max(largest, std::abs(tree.nodes[node].value));
      if (!tree.IsLeaf(node)) AddColumn(tree.nodes[node].column);
    }
    feature.scale = 1 / largest;
    for (size_t node = 0; node < tree.nodes.size(); ++node)
      feature.table[node] = feature.scale * tree.nodes[node].value;
    features_.push_back(std::move(feature));
  }
}

void ValueFit::BoostValues(int count) {
  Array<trees::Example> residuals;
  residuals.reserve(rows_.size());
  for (const int32_t i : rows_)
    residuals.push_back(
        {log_.rows[i].from, log_.Surprise(i, values_) + reward_[i] - log_.reward[i]});
  Boost(std::move(residuals), count);
}

void ValueFit::AddProducts() {
  constexpr size_t kMostTrends = 4;
  constexpr size_t kMostTrees = 3;
  std::vector<size_t> factors;
  for (size_t k = 0; k < features_.size() && factors.size() < kMostTrees; ++k) {
    if (features_[k].column < 0) factors.push_back(k);
  }
  for (const size_t trend : trends_ | std::views::take(kMostTrends)) {
    for (const size_t other : factors) products_.emplace_back(trend, other);
    factors.push_back(trend);
  }
}

float ValueFit::Along(const Table& table, size_t code) const {
  const uint8_t bin = log_.points.codes[code];
  const float rise = table[(bin + 1) % kBins] - table[bin];
  return table[bin] + static_cast<float>(log_.places[code]) * (1 / trees::kPlaces) * rise;
}

void ValueFit::Read(const Feature& feature, View<int32_t> points, float* out) const {
  const size_t width = log_.points.width();
  if (feature.column < 0) {
    for (const int32_t point : points) *out++ = feature.table[feature.leaves[point]];
  } else {
    for (const int32_t point : points)
      *out++ = Along(feature.table, point * width + feature.column);
  }
}

void ValueFit::Read(View<int32_t> points, Eigen::MatrixXf& out) const {
  out.resize(std::ssize(points), std::ssize(features_) + std::ssize(products_));
  Eigen::Index k = 0;
  for (const Feature& feature : features_) Read(feature, points, out.col(k++).data());
  for (const auto& [one, other] : products_)
    out.col(k++) = out.col(one).cwiseProduct(out.col(other));
}

void ValueFit::Solve(View<float> reward) {
  reward_ = reward;
  const Eigen::Index old = a_.rows();
  const Eigen::Index all = std::ssize(features_) + std::ssize(products_);
  a_.conservativeResizeLike(Eigen::MatrixXd::Zero(all, all));
  Eigen::VectorXd b = Eigen::VectorXd::Zero(all);
  Eigen::MatrixXf here, change;
  Eigen::VectorXf paid, discount, times;
  std::vector<int32_t> from, to;
  for (size_t begin = 0; begin < rows_.size(); begin += kBlock) {
    job_.Poll();
    const auto size = static_cast<Eigen::Index>(std::min(kBlock, rows_.size() - begin));
    paid.resize(size);
    times.resize(size);
    discount.resize(size);
    from.resize(size);
    to.resize(size);
    for (Eigen::Index i = 0; i < size; ++i) {
      const Row& row = log_.rows[rows_[begin + i]];
      from[i] = row.from;
      to[i] = row.to < 0 ? row.from : row.to;
      times[i] = propensity_.empty() ? 1 : 1 / propensity_[rows_[begin + i]];
      paid[i] = times[i] * reward[rows_[begin + i]];
      discount[i] = row.to < 0 ? 0 : log_.gamma;
    }
    Read(from, here);
    Read(to, change);
    change = times.asDiagonal() * (here - discount.asDiagonal() * change);
    b += (here.transpose() * paid).cast<double>();
    a_.rightCols(all - old) += (here.transpose() * change.rightCols(all - old)).cast<double>();
    a_.bottomLeftCorner(all - old, old) +=
        (here.rightCols(all - old).transpose() * change.leftCols(old)).cast<double>();
  }
  Eigen::MatrixXd ridged = a_;
  ridged.diagonal().tail(all - 1).array() += kRidge;
  if (ridged(0, 0) == 0) ridged(0, 0) = kRidge;
  const auto factors = ridged.partialPivLu();
  coefficients_ = factors.solve(b);
  Spread(coefficients_, values_);
  if (starts_.empty()) return;
  b.setZero();
  for (size_t begin = 0; begin < starts_.size(); begin += kBlock) {
    Read(View<int32_t>(starts_).subspan(begin, std::min(kBlock, starts_.size() - begin)), here);
    b += here.colwise().sum().cast<double>();
  }
  Spread(factors.transpose().solve(b), weights_);
}

ValueFit::Table ValueFit::Term(int32_t column, const Eigen::VectorXd& coefficients) const {
  Table term{};
  for (Eigen::Index k = 0; k < std::ssize(features_); ++k) {
    for (int bin = 0; features_[k].column == column && bin < kBins; ++bin)
      term[bin] += static_cast<float>(coefficients[k]) * features_[k].table[bin];
  }
  return term;
}

void ValueFit::Spread(const Eigen::VectorXd& coefficients, Array<float>& out) const {
  out.assign(log_.points.size(), 0);
  for (int32_t c = 0; c < std::ssize(has_column_); ++c) {
    if (c > 0 && !has_column_[c]) continue;
    const Table term = Term(c, coefficients);
    for (size_t i = 0; i < out.size(); ++i) out[i] += Along(term, i * has_column_.size() + c);
  }
  Eigen::Index k = 0;
  for (; k < std::ssize(features_); ++k) {
    if (features_[k].column >= 0) continue;
    Table table = features_[k].table;
    for (float& entry : table) entry *= static_cast<float>(coefficients[k]);
    const uint8_t* leaf = features_[k].leaves.data();
    for (float& sum : out) sum += table[*leaf++];
  }
  const auto at = [&](const Feature& feature, size_t point) {
    return feature.column < 0 ? feature.table[feature.leaves[point]]
                              : Along(feature.table, point * has_column_.size() + feature.column);
  };
  for (const auto& [one, other] : products_) {
    const auto coefficient = static_cast<float>(coefficients[k++]);
    for (size_t i = 0; i < out.size(); ++i)
      out[i] += coefficient * at(features_[one], i) * at(features_[other], i);
  }
}

trees::Forest ValueFit::ValueFunction() const {
  trees::Forest forest;
  forest.terms.reserve(has_column_.size());
  // A forest knows only a point's bins, so each gets the mean over its points.
  for (int32_t c = 0; c < std::ssize(has_column_); ++c) {
    const Table term = Term(c, coefficients_);
    Table& mean = forest.terms.emplace_back(term);
    Table count{};
    for (size_t code = c; has_column_[c] && code < log_.places.size(); code += has_column_.size()) {
      const uint8_t bin = log_.points.codes[code];
      mean[bin] += (Along(term, code) - mean[bin]) / ++count[bin];
    }
  }
  for (Eigen::Index k = 0; k < coefficients_.size(); ++k) {
    if (features_[k].column < 0)
      forest.Add(features_[k].tree, coefficients_[k] * features_[k].scale);
  }
  return forest;
}

}  // namespace markval::learn::adaptive
