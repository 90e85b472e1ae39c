#ifndef MARKVAL_SERVER_CORE_FEATURES_TILINGS_H_
#define MARKVAL_SERVER_CORE_FEATURES_TILINGS_H_

#include <vector>

#include "server/core/features/maps.h"

namespace markval::features {

// Copies of one lattice, each shifted by its own fraction of a tile along each axis.
struct Tilings {
  // So many are worked on at once, and the arrays are padded to a multiple of it.
  static constexpr size_t kGroup = Encoded::kSlack;

  // Writes the `count` tiles of each point, and may write up to kGroup numbers past the last.
  void Locate(const States& points, int32_t* tiles) const;

  int32_t count;
  std::vector<Axis> axes;
  std::vector<int32_t> first;   // The number of each tiling's first tile.
  std::vector<int32_t> shifts;  // For each axis and tiling, in units of 1 / count of a tile.
};

}  // namespace markval::features

#endif  // MARKVAL_SERVER_CORE_FEATURES_TILINGS_H_
