// Tile coding (Albus 1975), with the asymmetric offsets of Miller and Glanz (1996).

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/container/fixed_array.h"
#include "server/core/features/maps.h"

namespace markval::features {
namespace {

constexpr int32_t kMostTilings = 4096;

// Four tilings are worked on at once.
using Four [[gnu::vector_size(16)]] = int32_t;
using UnsignedFour [[gnu::vector_size(16)]] = uint32_t;

uint32_t Scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x9E3779B1;
  x = (x ^ x >> 15) * 0x85EBCA77;
  return x ^ x >> 13;
}

// Tiling t is shifted along axis j by t * odd(j) / tilings of a tile, modulo 1, where odd(j) runs
// through the odd numbers that share no factor with the number of tilings.
class Tiles final : public Features {
 public:
  Tiles(Traits traits, Lattice lattice, bool hashed)
      : Features(std::move(traits)), axes_(std::move(lattice.axes)), hashed_(hashed) {
    const int32_t tilings = this->traits().width;
    const size_t groups = (tilings + 3) / 4;
    first_.resize(groups);
    shifts_.resize(groups * axes_.size());
    for (int32_t t = 0; t < tilings; ++t) {
      first_[t / 4][t % 4] = hashed ? Scramble(~t) : t * static_cast<uint32_t>(lattice.nodes);
    }
    for (int32_t j = 0, odd = 1; j < std::ssize(axes_); ++j, odd += 2) {
      while (std::gcd(odd, tilings) != 1) odd += 2;
      if (hashed) axes_[j].stride = Scramble(j + 1) | 1;
      for (int32_t t = 0; t < tilings; ++t) {
        shifts_[j * groups + t / 4][t % 4] = t * (odd % tilings) % tilings;
      }
    }
  }

  void Encode(const States& states, Encoded& out) const override {
    const int32_t tilings = traits().width;
    const size_t rows = states.size();
    int32_t* const tiles = out.Binary(rows, tilings);
    const size_t groups = first_.size();
    WithDimension(axes_.size(), [&](auto dimension) {
      // Copies, which the stores cannot alias.
      const absl::FixedArray<Axis, 4> axes(axes_.begin(), axes_.end());
      const Four* const shifts = shifts_.data();
      const UnsignedFour* const first = first_.data();
      const double* const numbers = states.numbers.data();
      std::conditional_t<std::is_integral_v<decltype(dimension)>, std::vector<Four>,
                         std::array<Four, 4>>
          room{};
      if constexpr (std::is_integral_v<decltype(dimension)>) room.resize(dimension);
      for (size_t i = 0; i < rows; ++i) {
        uint32_t unshifted = 0;
        for (size_t j = 0; j < dimension; ++j) {
          const double position = axes[j].Position(numbers[i * dimension + j]);
          const auto cell = static_cast<int32_t>(position);
          unshifted += cell * axes[j].stride;
          // The greatest shift that stays in this tile.
          room[j] = Four{} + (tilings - 1 - static_cast<int32_t>((position - cell) * tilings));
        }
        for (size_t g = 0; g < groups; ++g) {
          UnsignedFour tile = first[g] + unshifted;
          for (size_t j = 0; j < dimension; ++j) {
            tile +=
                reinterpret_cast<UnsignedFour>(shifts[j * groups + g] > room[j]) & axes[j].stride;
          }
          std::memcpy(tiles + i * tilings + 4 * g, &tile, sizeof tile);
        }
      }
    });
    if (!hashed_) return;
    const uint64_t size = traits().size;
    for (int32_t& tile : std::span(tiles, rows * tilings)) tile = Scramble(tile) * size >> 32;
  }

 private:
  std::vector<Axis> axes_;
  const bool hashed_;
  std::vector<UnsignedFour> first_;  // The number of each tiling's first tile.
  std::vector<Four> shifts_;         // For each axis and tiling.
};

}  // namespace

MadeMap MakeTiles(const MapOptions& options) {
  if (options.copies < 1 || options.copies > kMostTilings) {
    return Error(kBadOption,
                 "tiles needs 1 to {} tilings and then the tiles of an axis, as in tiles:8x8",
                 kMostTilings);
  }
  const std::optional<double>& hash = options.option;
  if (hash && *hash != std::floor(*hash)) return Error(kBadOption, "hash must be a whole number");
  Lattice lattice(options, 1, 0);
  const auto size = CountFeatures(hash.value_or(lattice.nodes * options.copies));
  if (!size.ok() && !hash) {
    return Error(kOverLimit, "{}; add :hash=1000000 to share fewer",
                 std::string(size.status().message()));
  }
  RETURN_IF_ERROR(size.status());
  return std::make_shared<Tiles>(
      Features::Traits{.size = *size,
                       .width = options.copies,
                       .binary = true,
                       .not_anchored = "overlapping tiles sum to more than 1, and have no anchors"},
      std::move(lattice), hash.has_value());
}

}  // namespace markval::features
