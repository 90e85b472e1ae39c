// The partition of a box by the nearest of some anchors, with its sides scaled to one length.

#include <array>
#include <cmath>
#include <utility>

#include "server/core/features/maps.h"
#include "server/core/features/matrix.h"
#include "server/core/features/point_index.h"

namespace markval::features {
namespace {

class Nearest final : public Features {
 public:
  Nearest(const Box& box, const States& anchors)
      : Features({.size = static_cast<int32_t>(anchors.size()),
                  .binary = true,
                  .memberships = true,
                  .dimension = static_cast<int32_t>(box.dimension())}),
        scaling_(MakeRaw(box, /*centred=*/true)),
        index_(Scaled(anchors), box.dimension()) {}

  void Encode(const States& states, Encoded& out) const override {
    int32_t* const anchor = out.Binary(states.size(), 1);
    Search<1>(states, [&](size_t i, uint32_t nearest, auto /*squares*/) { anchor[i] = nearest; });
  }

  void Closeness(const States& states, Encoded& out) const override {
    const Encoded::Room room = out.Sparse(states.size(), 1);
    Search<2>(states, [&](size_t i, uint32_t nearest, auto squares) {
      room.feature[i] = nearest;
      room.value[i] = squares[0] == 0 ? 1 : 1 - std::sqrt(squares[0] / squares[1]);
    });
  }

 private:
  Array<double> Scaled(const States& states) const {
    Encoded rows;
    scaling_->Encode(states, rows);
    return {rows[0].value, rows[0].value + states.numbers.size()};
  }

  template <size_t kCount, typename Visit>
  void Search(const States& states, const Visit& visit) const {
    const Array<double> scaled = Scaled(states);
    for (size_t i = 0; i < states.size(); ++i) {
      std::array<uint32_t, kCount> found{};
      std::array<double, kCount> squares{};
      index_.Find(&scaled[i * states.dimension], found, squares.data());
      visit(i, found[0], squares);
    }
  }

  const std::shared_ptr<const Features> scaling_;
  const PointIndex index_;
};

}  // namespace

MadeMap MakeNearest(const MapOptions& options) {
  if (options.counts.empty() == (options.table == nullptr)) {
    return Error(
        kBadOption,
        "nearest takes either the anchors on an axis, as in nearest:9, or a table of anchors");
  }
  if (options.table == nullptr) return MakeNearestNode(options);
  const size_t dimension = options.box.dimension();
  if (std::cmp_not_equal(options.table->columns, dimension)) {
    return Error(kBadOption, "the anchors have {} columns, and the box has {} axes",
                 options.table->columns, dimension);
  }
  ASSIGN_OR_RETURN(const Array<double> anchors, DenseRows(options.table->rows, dimension));
  return std::make_shared<Nearest>(options.box, States{{}, anchors, dimension});
}

}  // namespace markval::features
