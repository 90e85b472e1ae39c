#include "server/core/learn/adaptive/anchor_rule.h"

namespace markval::learn::adaptive {

void AnchorRule::Exchange(Archive& archive, const Spaces& spaces) {
  archive("scales", scales);
  archive("anchors", anchors);
  archive("q", anchor_q);
  const size_t width = spaces.box.dimension();
  const auto finite = [](double x) { return std::abs(x) <= kMaxReward; };
  if (archive.loading() &&
      archive.Require(scales.size() == width && !anchors.empty() && anchors.size() % width == 0 &&
                          anchor_q.size() == anchors.size() / width * spaces.actions.size() &&
                          std::ranges::all_of(anchors, finite) &&
                          std::ranges::all_of(scales, finite),
                      "anchors"))
    index = std::make_shared<const Neighbours>(anchors, width);
}

void AnchorRule::Values(const double* point, std::span<double> q) const {
  thread_local Neighbours::Found found;
  thread_local std::vector<double> scaled;
  scaled.resize(scales.size());
  std::ranges::transform(scales, View<double>(point, scales.size()), scaled.begin(),
                         std::multiplies());
  index->Find(scaled.data(), Neighbours::Usual(scales.size()), found);
  index->Mix(found);
  std::ranges::fill(q, 0);
  for (size_t j = 0; j < found.size(); ++j) {
    for (size_t a = 0; found.weights[j] > 0 && a < q.size(); ++a)
      q[a] += found.weights[j] * anchor_q[found.index[j] * q.size() + a];
  }
}

}  // namespace markval::learn::adaptive
