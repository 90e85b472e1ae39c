#ifndef MARKVAL_SERVER_CORE_SOLVE_KERNELS_H_
#define MARKVAL_SERVER_CORE_SOLVE_KERNELS_H_

#include <cstddef>
#include <cstdint>

// The inner loops of a sweep, compiled for each x86-64 vector extension and chosen at run time.
// They take raw pointers, since no library type may cross between differently compiled code.
namespace markval::kernels {

// out[i] = compressed row number row[i] times x, or number i if `row` is null.
void MultiplyRows(const uint32_t* begin, const uint32_t* row, size_t count, const int32_t* column,
                  const double* value, const double* x, double* out);

// The pairs of a run of states. The future of pair k is gamma * future[j], where j is row[k], or
// k - first_pair[0] if `row` is null.
struct Pairs {
  const uint32_t* first_pair;
  size_t states;
  const uint32_t* row;
  const double* future;
  double gamma;
};

// Each state's largest sum of a pair's reward and future, and its first pair within `slack` of
// that. A state without pairs gets 0 and -1.
void BestPairs(const Pairs& pairs, const double* reward, double slack, double* best,
               int32_t* choice);

// Each state's own reward plus the mean of its pairs' futures, by equal weights if `weight` is
// null.
void MeanPairs(const Pairs& pairs, const double* weight, const double* reward, double* mean);

// The extremes of after - before, which are infinite if one is NaN, and the largest magnitude.
struct Change {
  double low;
  double high;
  double magnitude;
};
Change Compare(const double* before, const double* after, size_t count);

}  // namespace markval::kernels

#endif  // MARKVAL_SERVER_CORE_SOLVE_KERNELS_H_
