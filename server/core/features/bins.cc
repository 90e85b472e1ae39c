// Partitions of a box into equal cells.

#include <cmath>
#include <utility>

#include "server/core/features/maps.h"

namespace markval::features {
namespace {

// The anchor of a cell is its centre. With a `shift` of a half, the centres are the lattice's
// nodes.
class Bins final : public Features {
 public:
  Bins(Traits traits, Lattice lattice, double shift)
      : Features(std::move(traits)), axes_(std::move(lattice.axes)), shift_(shift) {
    for (Axis& axis : axes_) axis.steps += shift > 0 ? 1 : 0;
  }

  void Encode(const States& states, Encoded& out) const override {
    int32_t* const bin = out.Binary(states.size(), 1);
    for (size_t i = 0; i < states.size(); ++i) bin[i] = Locate(states.point(i)).first;
  }

  void Closeness(const States& states, Encoded& out) const override {
    const auto [bin, closeness] = out.Sparse(states.size(), 1);
    for (size_t i = 0; i < states.size(); ++i) {
      std::tie(bin[i], closeness[i]) = Locate(states.point(i));
    }
  }

 private:
  std::pair<int32_t, double> Locate(const double* point) const {
    int32_t bin = 0;
    double closeness = 1;
    for (const Axis& axis : axes_) {
      const double position = axis.Position(*point++) + shift_;
      const int32_t cell = axis.Cell(position);
      bin += cell * axis.stride;
      closeness = std::min(closeness, 1 - std::abs(2 * (position - cell) - 1));
    }
    return {bin, closeness};
  }

  std::vector<Axis> axes_;
  const double shift_;
};

MadeMap Make(Lattice lattice, double shift) {
  ASSIGN_OR_RETURN(const int32_t size, CountFeatures(lattice.nodes));
  const auto dimension = static_cast<int32_t>(lattice.axes.size());
  return std::make_shared<Bins>(
      Features::Traits{.size = size, .binary = true, .memberships = true, .dimension = dimension},
      std::move(lattice), shift);
}

}  // namespace

MadeMap MakeBins(const MapOptions& options) { return Make(Lattice(options, 0, 0), 0); }
MadeMap MakeNearestNode(const MapOptions& options) { return Make(Lattice(options, 0, -1), 0.5); }

}  // namespace markval::features
