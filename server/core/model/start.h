#ifndef MARKVAL_SERVER_CORE_MODEL_START_H_
#define MARKVAL_SERVER_CORE_MODEL_START_H_

#include "absl/functional/function_ref.h"
#include "server/core/model/labels.h"

namespace markval::inline model {

// Checks a start, unless it is empty, and makes it sum to exactly 1. `total` is called once for one
// that is not empty, and gives the sum over all ranks of what each has.
absl::Status NormalizeStart(Array<double>& start, const Spaces& spaces,
                            absl::FunctionRef<long double(long double)> total);

}  // namespace markval::inline model

#endif  // MARKVAL_SERVER_CORE_MODEL_START_H_
