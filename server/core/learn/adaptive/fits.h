#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_FITS_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_FITS_H_

#include <memory>

#include "server/core/learn/adaptive/kept_rows.h"

namespace markval::learn::adaptive {

// Each fit REQUIRES that there are rows.
using Fitted = absl::StatusOr<std::shared_ptr<const Estimate>>;

// The value of the policy that is given, or is a column of the rows, or else a learned policy.
Fitted FitTrees(std::shared_ptr<const Setup> setup, const Spaces& spaces, KeptRows kept, Job& job);

// These two learn a policy. If `only_if_sure`, the first gives null unless the rows show hardly any
// noise.
Fitted FitAnchors(const Setup& setup, int32_t actions, const KeptRows& kept, bool only_if_sure,
                  Job& job);
Fitted FitTiles(const Setup& setup, int32_t actions, const KeptRows& kept, Job& job);

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_FITS_H_
