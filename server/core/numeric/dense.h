#ifndef MARKVAL_SERVER_CORE_NUMERIC_DENSE_H_
#define MARKVAL_SERVER_CORE_NUMERIC_DENSE_H_

#include <cstddef>
#include <cstdint>

// Loops over plain arrays, compiled for each vector extension as those of kernels.h are.
namespace markval::numeric {

// to[i] += factor * from[i]. The two must not overlap.
void AddMultiple(double factor, const double* from, size_t count, double* to);

// Whether every entry is at least 0 and below `end`.
bool AllBelow(const int32_t* entries, size_t count, int32_t end);

// Whether entry i is from low[i % period] to high[i % period], for every i. A NaN is not.
// REQUIRES: `period` divides `count`.
bool AllWithin(const double* entries, size_t count, const double* low, const double* high,
               size_t period);

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_DENSE_H_
