#ifndef MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_TILE_RULE_H_
#define MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_TILE_RULE_H_

#include <vector>

#include "server/core/learn/adaptive/fitted_rule.h"

namespace markval::learn::adaptive {

// Action values that are sums over tilings, each of a few axes. Its layout is part of the stored
// format.
struct TileRule final : FittedRule {
  static constexpr char kKind[] = "tiled";
  static constexpr size_t kTilings = 128;
  static constexpr size_t kSlots = 2048;  // Of each. Its tiles are hashed into them.
  static constexpr size_t kMostAxes = 4;

  // A tile's place along an axis is the floor of scale * value + shift.
  struct Cut {
    double scale;
    double shift;
    uint64_t axis;
  };

  TileRule() { features = kKind; }

  void Exchange(Archive& archive, const Spaces& spaces) override;
  void Values(const double* point, std::span<double> q) const override;

  template <typename Number>
  uint16_t Slot(size_t tiling, const Number* point) const {
    constexpr double kFarthest = 1e15;
    uint64_t hash = 0;
    for (const Cut& cut : View<Cut>(cuts).subspan(tiling * kMostAxes, kMostAxes)) {
      const double place =
          std::fmin(std::fmax(cut.scale * point[cut.axis] + cut.shift, -kFarthest), kFarthest);
      hash = (hash + static_cast<int64_t>(std::floor(place))) * 0x9e3779b97f4a7c15;
      hash ^= hash >> 29;
    }
    return hash % kSlots;
  }

  std::vector<Cut> cuts;  // kMostAxes for each tiling, of which some may have no scale.
  Array<float> table;     // For each tiling, slot and action.
  double unit = 1;        // Of its entries.
};

}  // namespace markval::learn::adaptive

#endif  // MARKVAL_SERVER_CORE_LEARN_ADAPTIVE_TILE_RULE_H_
