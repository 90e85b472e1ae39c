#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_VALUE_FIT_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_VALUE_FIT_H_

#include <Eigen/Core>
#include <array>
#include <vector>

#include "server/core/learn/adaptive/log.h"

namespace markval::learn::adaptive {

// LSTD on features that it grows. Each tree is one feature, and a column that some tree has split
// also gets a few of its own. Each row counts 1 / p times, where p is its propensity. With A the
// sum of phi(s) (phi(s) - gamma phi(next))', the values are phi' A^-1 (sum of phi r). The weights
// are phi' A^-T (sum of phi over the starts). They estimate the discounted visits of the policy to
// a state, over those of the log.
class ValueFit {
 public:
  // `propensity` has an entry for each of the log's rows, or is empty for 1. `starts` are points.
  ValueFit(const Log& log, Rows rows, View<float> propensity, Array<int32_t> starts, Job& job);

  // Adds up to so many trees that are boosted on some residuals.
  void Boost(Array<trees::Example> residuals, int count);
  // The same on its own TD errors, for the rewards of the last Solve.
  void BoostValues(int count);
  // Adds the products of some trends with each other, and with the first trees. Steps of trees
  // follow a product, such as a stock times its price, only coarsely. No trees may be added
  // afterwards.
  void AddProducts();
  // `reward` has an entry for each of the log's rows, and must outlive the next BoostValues.
  void Solve(View<float> reward);

  // For each point, as of the last Solve.
  const Array<float>& values() const { return values_; }
  const Array<float>& weights() const { return weights_; }
  // REQUIRES: there are no products.
  trees::Forest ValueFunction() const;

 private:
  using Table = std::array<float, trees::kBins>;
  // A function of one tree's leaf, or of one column. That runs straight from each bin's entry to
  // the next, since a policy's states do not lie within a bin as the log's do.
  struct Feature {
    Table table;
    int32_t column;  // -1 for a tree.
    trees::Tree tree;
    Array<uint8_t> leaves;
    float scale = 1;  // The table is the tree's values times this.
  };

  void AddColumn(int32_t column);
  // The function of a column with this table, at one of the log's codes.
  float Along(const Table& table, size_t code) const;
  void Read(const Feature& feature, View<int32_t> points, float* out) const;
  // Sets a column for each feature and product, and a row for each point.
  void Read(View<int32_t> points, Eigen::MatrixXf& out) const;
  Table Term(int32_t column, const Eigen::VectorXd& coefficients) const;
  void Spread(const Eigen::VectorXd& coefficients, Array<float>& out) const;

  const Log& log_;
  const Rows rows_;
  const View<float> propensity_;
  const Array<int32_t> starts_;
  Job& job_;
  std::vector<Feature> features_;
  std::vector<size_t>
      trends_;  // Among those, in the order in which trees first split their columns.
  std::vector<std::pair<size_t, size_t>> products_;  // They follow the features.
  Flags has_column_;
  size_t column_features_ = 0;
  View<float> reward_;
  Eigen::MatrixXd a_;  // Of the features that there were at the last Solve.
  Eigen::VectorXd coefficients_;
  Array<float> values_;
  Array<float> weights_;
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_VALUE_FIT_H_
