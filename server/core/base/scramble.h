#ifndef MARKVAL_SERVER_CORE_BASE_SCRAMBLE_H_
#define MARKVAL_SERVER_CORE_BASE_SCRAMBLE_H_

#include <cstdint>

namespace markval::inline base {

// A number that looks random, and depends on `key` alone. Stored learners rely on it staying so.
inline uint64_t Scramble(uint64_t key) {
  key = (key + 1) * 0x9E3779B97F4A7C15;
  key = (key ^ key >> 32) * 0xD6E8FEB86659FD93;
  return key ^ key >> 32;
}

// Random bits as a number that is uniform on [0, 1).
inline double Fraction(uint64_t bits) { return 0x1p-53 * static_cast<double>(bits >> 11); }

}  // namespace markval::inline base

#endif  // MARKVAL_SERVER_CORE_BASE_SCRAMBLE_H_
