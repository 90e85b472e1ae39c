#ifndef MARKVAL_SERVER_CORE_FEATURES_MATRIX_H_
#define MARKVAL_SERVER_CORE_FEATURES_MATRIX_H_

#include <memory>
#include <vector>

#include "server/core/features/spec.h"

// Features of finite states.
namespace markval::features {

// One feature for each state, however many there come to be.
std::shared_ptr<const Features> MakeTable();

// A row for each state or pair of some spaces, in order.
struct Matrix {
  SparseRows rows;
  int32_t columns = 0;
  int32_t per_state = 1;
  std::vector<bool> given;  // Whether each state had a row.
};

// Checks a user's table, and puts its rows in the order of `spaces`.
absl::StatusOr<Matrix> Match(const FeatureTable& table, const Spaces& spaces);

// The one column of a user's table, with 0 for a terminal state that has no row. Errors start with
// the table's `name`.
absl::StatusOr<Array<double>> ByState(const char* name, const FeatureTable& table,
                                      const Model& model);

// The rows of `features` at each state's point, empty where that is not `given`. `anchors` gets the
// row closest to each anchor.
absl::StatusOr<Matrix> Tabulate(const Features& features, const States& points,
                                std::vector<bool> given, std::vector<int32_t>& anchors);

// The anchor of a feature is the first row where it is largest, unless `anchors` names them.
absl::StatusOr<std::shared_ptr<const Features>> MakeMatrix(Matrix matrix, const Spaces& spaces,
                                                           std::vector<int32_t> anchors = {});

// All the entries of a matrix, row by row.
absl::StatusOr<Array<double>> DenseRows(const SparseRows& rows, size_t columns);

}  // namespace markval::features

#endif  // MARKVAL_SERVER_CORE_FEATURES_MATRIX_H_
