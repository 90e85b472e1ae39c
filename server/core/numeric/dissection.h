#ifndef MARKVAL_SERVER_CORE_NUMERIC_DISSECTION_H_
#define MARKVAL_SERVER_CORE_NUMERIC_DISSECTION_H_

#include <optional>

#include "server/core/numeric/ordering.h"

namespace markval::numeric {

// An order in which LU factors have little fill: nested dissection along the layers of a
// breadth-first search (George and Liu 1978). A thin part is not cut, and so becomes a band.
// Returns nothing if a separator would have over `widest` rows. Unlike Eigen's minimum degree, it
// finds that out at once, and can be cancelled.
std::optional<Ordering> NestedDissection(const RowMix& matrix, size_t widest, Job& job);

}  // namespace markval::numeric

#endif  // MARKVAL_SERVER_CORE_NUMERIC_DISSECTION_H_
