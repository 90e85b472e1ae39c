#ifndef MARKVAL_SERVER_CORE_APPROXIMATE_PANEL_H_
#define MARKVAL_SERVER_CORE_APPROXIMATE_PANEL_H_

#include <cstddef>

namespace markval::panel {

inline constexpr size_t kWidth = 32;
inline constexpr size_t kRowStep = 6;

// sums[i][j] += left[t][i] * right[t][j], for each of `terms` in order. The rows of `sums` and
// `right` have kWidth entries, and those of `left` have `stride`. `rows` is a multiple of kRowStep.
// Eigen is built for the oldest x86-64, so this is in Highway, which chooses at run time.
void AddProducts(const double* left, size_t stride, const double* right, size_t terms, size_t rows,
                 double* sums);

}  // namespace markval::panel

#endif  // MARKVAL_SERVER_CORE_APPROXIMATE_PANEL_H_
