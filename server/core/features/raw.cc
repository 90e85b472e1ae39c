// The numbers of a point, as features.

#include <cmath>

#include "server/core/features/maps.h"

namespace markval::features {
namespace {

class Raw final : public Features {
 public:
  Raw(const Box& box, bool centred)
      : Features({.size = static_cast<int32_t>(box.dimension()),
                  .width = static_cast<int32_t>(box.dimension()),
                  .dense = true,
                  .raw = true,
                  .not_anchored = "nothing is known of the peaks and sums of raw vectors"}) {
    for (size_t j = 0; j < box.dimension(); ++j) {
      const double half = (box.high[j] - box.low[j]) / 2;
      const bool scaled = centred && std::isfinite(half);
      centre_.push_back(scaled ? box.low[j] + half : 0);
      scale_.push_back(scaled ? 1 / half : 1);
      peak_.push_back(scaled ? 1 : HUGE_VAL);  // A box may be far wider than its data.
    }
  }

  void Encode(const States& states, Encoded& out) const override {
    double* row = out.Dense(states.size(), traits().size);
    for (size_t i = 0; i < states.size(); ++i, row += scale_.size()) {
      const double* const point = states.point(i);
      for (size_t j = 0; j < scale_.size(); ++j) row[j] = (point[j] - centre_[j]) * scale_[j];
    }
  }

  double Peak(int32_t feature) const override { return peak_[feature]; }

 private:
  std::vector<double> centre_, scale_, peak_;
};

}  // namespace

std::shared_ptr<const Features> MakeRaw(const Box& box, bool centred) {
  return std::make_shared<Raw>(box, centred);
}

}  // namespace markval::features
