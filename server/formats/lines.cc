#include "server/formats/lines.h"

#include <fast_float/fast_float.h>

#include <array>
#include <bit>
#include <cstring>

namespace markval {
namespace {

struct Digits {
  int count;  // 8 if there may be more.
  int32_t value;
};

// The digits that eight bytes start with. It has no branch, since lengths vary unpredictably.
Digits LeadingDigits(const char* at) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kOnes = 0x0101010101010101;
  uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  word ^= '0' * kOnes;
  const int count = std::countr_zero(((word + (0x80 - 10) * kOnes) | word) & 0x80 * kOnes) / 8;
  // Pad with leading zeros, then join neighbours: ones into twos, fours and eight.
  word <<= (64 - 8 * count) % 64;
  word = (10 * word + (word >> 8)) & 0x00FF00FF00FF00FF;
  word = (100 * word + (word >> 16)) & 0x0000FFFF0000FFFF;
  return {count, static_cast<int32_t>(10'000 * word + (word >> 32))};
}

// As the CSV parser does.
Field Trimmed(const char* begin, const char* end) {
  while (begin < end && (*begin == ' ' || *begin == '\t')) ++begin;
  while (begin < end && (end[-1] == ' ' || end[-1] == '\t')) --end;
  return {begin, static_cast<uint32_t>(end - begin)};
}

}  // namespace

void PlainLines::Split(std::string_view text, char delimiter) {
  std::array<bool, 256> breaks{};
  for (const unsigned char c : {delimiter, '\r', '\n'}) breaks[c] = true;
  const char* at = text.data();
  const char* const end = at + text.size();
  const auto ends_cell = [&](const char* c) { return breaks[static_cast<unsigned char>(*c)]; };
  // Reads the cell at `at`, and moves to the break after it.
  const auto take = [&]() -> Field {
    const char* const begin = at;
    if (end - at >= 16) {
      const auto [count, value] = LeadingDigits(at);
      if (count % 8 != 0 && ends_cell(at + count)) {
        at += count;
        return {begin, static_cast<uint32_t>(count), *begin != '0' || count == 1 ? value : -1,
                static_cast<double>(value)};
      }
      if (count % 8 != 0 &&
          at[count] == '.') {  // Both terms are exact, so the quotient rounds right.
        static constexpr std::array kTens = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7};
        const Digits fraction = LeadingDigits(at + count + 1);
        const auto size = static_cast<uint32_t>(count + 1 + fraction.count);
        if (fraction.count % 8 != 0 && ends_cell(at + size)) {
          at += size;
          return {begin, size, -1,
                  (value * kTens[fraction.count] + fraction.value) / kTens[fraction.count]};
        }
      }
    }
    if (*at == '"') {
      for (++at; *at++ != '"';) {
      }
      return {begin + 1, static_cast<uint32_t>(at - begin - 2)};
    }
    if (*at <= '9') {
      double number = 0;
      const auto [stop, error] = fast_float::from_chars(at, end, number);
      if (error == std::errc() && ends_cell(stop) && std::isfinite(number)) {
        at = stop;
        return {begin, static_cast<uint32_t>(stop - begin), -1, number};
      }
    }
    while (!ends_cell(at)) ++at;
    return Trimmed(begin, at);
  };

  rows_.clear();
  Field* cells = cells_.data();
  size_t room = cells_.size();
  uint32_t size = 0;
  uint32_t line = 0;
  for (; at < end; ++line) {
    const uint32_t first = size;
    uint32_t filled = 0;
    do {
      if (size == room) {
        cells_.resize(room = 2 * size + 16);
        cells = cells_.data();
      }
      filled |= (cells[size++] = take()).size;
    } while (*at++ == delimiter);
    if (at[-1] == '\r' && at < end && *at == '\n') ++at;
    if (filled != 0) rows_.push_back({first, size - first, line});
  }
  lines_ = line;
}

}  // namespace markval
