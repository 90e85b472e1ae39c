#include "server/core/learn/adaptive/tree_rule.h"

#include "absl/container/inlined_vector.h"
#include "server/core/learn/adaptive/improvement.h"

namespace markval::learn::adaptive {

void TreeRule::Exchange(Archive& archive, const Spaces& spaces) {
  archive("bins", bins);
  archive("values", values);
  archive("advantages", advantages);
  archive("unit", unit);
  const size_t width = spaces.box.dimension();
  const auto fits = [&](const trees::Forest& forest) { return forest.Fits(width); };
  archive.Require(bins.columns.size() == width && std::ssize(advantages) == spaces.actions.size() &&
                      fits(values) && std::ranges::all_of(advantages, fits),
                  "bins");
}

void TreeRule::Values(const double* point, std::span<double> q) const {
  absl::InlinedVector<uint8_t, trees::kBins> codes(bins.columns.size());
  bins.Encode(point, codes.data());
  double best = -HUGE_VAL;
  for (size_t a = 0; a < q.size(); ++a) best = std::max(best, q[a] = advantages[a](codes.data()));
  const double value = values(codes.data());
  for (double& own : q) own = own < Improvement::kUntried / 2 ? NAN : unit * (value + own - best);
}

}  // namespace markval::learn::adaptive
