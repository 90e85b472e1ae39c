#include "server/core/features/maps.h"

#include "server/core/base/limits.h"

namespace markval::features {

absl::StatusOr<int32_t> CountFeatures(double count) {
  if (count <= static_cast<double>(limits().features)) return static_cast<int32_t>(count);
  return Error(kOverLimit, "there would be {:.3g} features; the server's limit `features` is {}",
               count, limits().features);
}

Lattice::Lattice(const MapOptions& options, int32_t more_nodes, int32_t more_steps)
    : axes(options.counts.size()) {
  uint32_t stride = 1;
  for (size_t j = axes.size(); j-- > 0;) {
    const int32_t steps = options.counts[j] + more_steps;
    const double low = options.box.low[j];
    axes[j] = {low, steps / (options.box.high[j] - low), steps, stride};
    stride *= options.counts[j] + more_nodes;
    nodes *= options.counts[j] + more_nodes;
  }
}

}  // namespace markval::features
