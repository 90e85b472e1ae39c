// Interpolation between the nodes of a lattice.

#include <array>
#include <cmath>
#include <utility>

#include "server/core/features/maps.h"

namespace markval::features {
namespace {

constexpr size_t kMostGridAxes = 16;

// Multilinear: the 2^d corners of a point's cell.
class Grid final : public Features {
 public:
  Grid(Traits traits, Lattice lattice)
      : Features(std::move(traits)), axes_(std::move(lattice.axes)) {}

  void Encode(const States& states, Encoded& out) const override {
    const size_t rows = states.size();
    const Encoded::Room room = out.Sparse(rows, traits().width);
    WithDimension(axes_.size(), [&](auto dimension) {
      // A copy, which the stores cannot alias.
      std::array<Axis, kMostGridAxes> axes;
      std::ranges::copy(axes_, axes.begin());
      for (size_t i = 0; i < rows; ++i) {
        int32_t* __restrict const node = room.feature + (i << dimension);
        double* __restrict const share = room.value + (i << dimension);
        node[0] = 0;
        share[0] = 1;
        for (size_t j = 0; j < dimension; ++j) {
          const double position = axes[j].Position(states.numbers[i * dimension + j]);
          const int32_t cell = axes[j].Cell(position);
          const double part = std::min(position - cell, 1.0);
          for (size_t half = size_t{1} << j, k = 0; k < half; ++k) {
            node[k] += cell * axes[j].stride;
            node[half + k] = node[k] + axes[j].stride;
            share[half + k] = share[k] * part;
            share[k] -= share[half + k];
          }
        }
      }
    });
  }

 private:
  const std::vector<Axis> axes_;
};

// Barycentric in Kuhn's triangulation of each cell: the d + 1 corners on the path that climbs the
// axes in order of how far along each the point is.
class Simplex final : public Features {
 public:
  Simplex(Traits traits, Lattice lattice)
      : Features(std::move(traits)), axes_(std::move(lattice.axes)) {}

  void Encode(const States& states, Encoded& out) const override {
    auto [node, share] = out.Sparse(states.size(), traits().width);
    std::vector<std::pair<double, uint32_t>> climbs(axes_.size());
    for (size_t i = 0; i < states.size(); ++i) {
      uint32_t corner = 0;
      for (size_t j = 0; j < axes_.size(); ++j) {
        const double position = axes_[j].Position(states.point(i)[j]);
        const int32_t cell = axes_[j].Cell(position);
        corner += cell * axes_[j].stride;
        climbs[j] = {std::min(position - cell, 1.0), axes_[j].stride};
      }
      std::ranges::sort(climbs, std::greater());
      double rest = 1;
      for (const auto& [part, stride] : climbs) {
        *node++ = std::exchange(corner, corner + stride);
        *share++ = std::exchange(rest, part) - part;
      }
      *node++ = corner;
      *share++ = rest;
    }
  }

 private:
  const std::vector<Axis> axes_;
};

template <typename Map>
MadeMap Make(const MapOptions& options, int32_t width) {
  Lattice lattice(options, 0, -1);
  ASSIGN_OR_RETURN(const int32_t size, CountFeatures(lattice.nodes));
  const auto dimension = static_cast<int32_t>(lattice.axes.size());
  return std::make_shared<Map>(
      Features::Traits{.size = size, .width = width, .memberships = true, .dimension = dimension},
      std::move(lattice));
}

}  // namespace

MadeMap MakeGrid(const MapOptions& options) {
  if (options.counts.size() > kMostGridAxes) {
    return Error(kOverLimit, "a grid has at most {} axes; simplex interpolates on more",
                 kMostGridAxes);
  }
  return Make<Grid>(options, 1 << options.counts.size());
}

MadeMap MakeSimplex(const MapOptions& options) {
  return Make<Simplex>(options, static_cast<int32_t>(options.counts.size()) + 1);
}

}  // namespace markval::features
