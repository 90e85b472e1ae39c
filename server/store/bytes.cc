#include "server/store/bytes.h"

#include <zlib.h>

#include <bit>

namespace markval {

static_assert(std::endian::native == std::endian::little && sizeof(size_t) == 8);

uint32_t Checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void AppendPiece(std::string_view piece, std::string& bytes) {
  const uint64_t size = piece.size();
  bytes.append(reinterpret_cast<const char*>(&size), sizeof size)
      .append(piece)
      .append(-size % 8, '\0');
}

absl::StatusOr<std::string_view> TakePiece(std::string_view& bytes) {
  uint64_t size = 0;
  bytes.copy(reinterpret_cast<char*>(&size), sizeof size);
  if (size > bytes.size() || sizeof size + size + -size % 8 > bytes.size())
    return Error(kDamaged, "it is cut short");
  return std::exchange(bytes, bytes.substr(sizeof size + size + -size % 8))
      .substr(sizeof size, size);
}

std::string Pack(Snapshot snapshot) {
  size_t size = 0;
  for (const auto& [name, field] : snapshot) size += name.size() + field.size() + 32;
  std::string bytes;
  bytes.reserve(size);
  while (!snapshot.empty()) {
    const auto field = snapshot.extract(snapshot.begin());
    AppendPiece(field.key(), bytes);
    AppendPiece(field.mapped(), bytes);
  }
  return bytes;
}

absl::StatusOr<Snapshot> Unpack(std::string_view bytes) {
  Snapshot snapshot;
  while (!bytes.empty()) {
    ASSIGN_OR_RETURN(const std::string_view name, TakePiece(bytes));
    ASSIGN_OR_RETURN(const std::string_view field, TakePiece(bytes));
    snapshot.emplace_hint(snapshot.end(), name, field);
  }
  return snapshot;
}

}  // namespace markval
