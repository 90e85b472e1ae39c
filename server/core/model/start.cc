#include "server/core/model/start.h"

#include <algorithm>
#include <cmath>

#include "server/core/base/limits.h"

namespace markval::inline model {

absl::Status NormalizeStart(Array<double>& start, const Spaces& spaces,
                            absl::FunctionRef<long double(long double)> total) {
  if (start.empty()) return absl::OkStatus();
  const auto bad =
      std::ranges::find_if_not(start, [](double chance) { return chance >= -kNegativeTolerance; });
  long double sum = 0;
  for (const double chance : start) sum += std::max(chance, 0.0);
  sum = total(sum);
  if (bad != start.end()) {
    return Error(kBadModel, "start is {} for {}; it must be from 0 to 1", *bad,
                 spaces.Name(static_cast<int32_t>(bad - start.begin())));
  }
  if (!(std::abs(sum - 1) <= kSumTolerance)) {
    return Error(kBadModel, "start sums to {:.10g}; it must sum to 1 within {}",
                 static_cast<double>(sum), kSumTolerance);
  }
  for (double& chance : start) chance = static_cast<double>(std::max(chance, 0.0) / sum);
  return absl::OkStatus();
}

}  // namespace markval::inline model
