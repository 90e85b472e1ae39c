// Tile coding (Albus 1975), with the asymmetric offsets of Miller and Glanz (1996).

#include <cmath>
#include <numeric>
#include <utility>

#include "server/core/features/tilings.h"

namespace markval::features {
namespace {

constexpr int32_t kMostTilings = 4096;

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
      : Features(std::move(traits)),
        tilings_{this->traits().width, std::move(lattice.axes)},
        hashed_(hashed) {
    auto& [count, axes, first, shifts] = tilings_;
    const size_t padded = RoundUp(count, Tilings::kGroup);
    first.resize(padded);
    shifts.resize(padded * axes.size());
    for (int32_t t = 0; t < count; ++t)
      first[t] =
          static_cast<int32_t>(hashed ? Scramble(~t) : t * static_cast<uint32_t>(lattice.nodes));
    for (int32_t j = 0, odd = 1; j < std::ssize(axes); ++j, odd += 2) {
      while (std::gcd(odd, count) != 1) odd += 2;
      if (hashed) axes[j].stride = Scramble(j + 1) | 1;
      for (int32_t t = 0; t < count; ++t) shifts[j * padded + t] = t * (odd % count) % count;
    }
  }

  void Encode(const States& states, Encoded& out) const override {
    int32_t* const tiles = out.Binary(states.size(), tilings_.count);
    tilings_.Locate(states, tiles);
    if (!hashed_) return;
    const uint64_t size = traits().size;
    for (int32_t& tile : std::span(tiles, states.size() * tilings_.count))
      tile = Scramble(tile) * size >> 32;
  }

 private:
  Tilings tilings_;
  const bool hashed_;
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
