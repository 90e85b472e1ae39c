#ifndef MARKVAL_SERVER_CORE_FEATURES_MAPS_H_
#define MARKVAL_SERVER_CORE_FEATURES_MAPS_H_

#include <optional>
#include <type_traits>

#include "server/core/features/spec.h"

// What the feature maps share. Each is registered in spec.cc.
namespace markval::features {

// The parts of a spec such as `tiles:8x8,16:hash=4096`, for a box with finite sides.
struct MapOptions {
  const Box& box;
  std::vector<int32_t> counts;  // One for each axis; none if the spec has no numbers.
  int32_t copies = 0;           // The number before the `x`.
  std::optional<double> option;
  const FeatureTable* table = nullptr;
};

MadeMap MakeBins(const MapOptions& options);
MadeMap MakeFourier(const MapOptions& options);
MadeMap MakeGaussians(const MapOptions& options);
MadeMap MakeGrid(const MapOptions& options);
MadeMap MakeNearest(const MapOptions& options);
MadeMap MakePolynomial(const MapOptions& options);
MadeMap MakeSimplex(const MapOptions& options);
MadeMap MakeSoftPartition(const MapOptions& options);
MadeMap MakeTiles(const MapOptions& options);
// One feature for each node of a lattice, which is 1 where that node is the nearest.
MadeMap MakeNearestNode(const MapOptions& options);
// The point itself. If `centred`, axes with finite sides are scaled to [-1, 1].
std::shared_ptr<const Features> MakeRaw(const Box& box, bool centred);

// A number of features as an integer, unless it is past the limit.
absl::StatusOr<int32_t> CountFeatures(double count);

// An axis of a box, cut into equal steps.
struct Axis {
  double low;
  double scale;
  int32_t steps;
  uint32_t stride;  // What one step adds to the number of a node. The last axis runs fastest.

  double Position(double x) const { return (x - low) * scale; }
  // The step that a position is in.
  int32_t Cell(double position) const {
    return std::min(static_cast<int32_t>(position), steps - 1);
  }
};

// The axes of a box, with the nodes on them numbered.
struct Lattice {
  // Axis j has counts[j] + `more_nodes` nodes and counts[j] + `more_steps` steps.
  Lattice(const MapOptions& options, int32_t more_nodes, int32_t more_steps);

  std::vector<Axis> axes;
  double nodes = 1;
};

// Calls `body` with `dimension`, as a constant where it is small, so that loops over axes unroll.
template <typename Body>
void WithDimension(size_t dimension, const Body& body) {
  if (dimension == 1) return body(std::integral_constant<size_t, 1>());
  if (dimension == 2) return body(std::integral_constant<size_t, 2>());
  if (dimension == 4) return body(std::integral_constant<size_t, 4>());
  body(dimension);
}

}  // namespace markval::features

#endif  // MARKVAL_SERVER_CORE_FEATURES_MAPS_H_
