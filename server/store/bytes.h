#ifndef MARKVAL_SERVER_STORE_BYTES_H_
#define MARKVAL_SERVER_STORE_BYTES_H_

#include <string>
#include <string_view>

#include "server/core/base/archive.h"

// The byte strings of the stored format, which docs/storage.md describes.
namespace markval {

inline constexpr uint32_t kFormatVersion = 2;

uint32_t Checksum(std::string_view bytes);

// Appends a piece after its size, and pads it to a multiple of 8 bytes.
void AppendPiece(std::string_view piece, std::string& bytes);
// Removes the first such piece, and returns it.
absl::StatusOr<std::string_view> TakePiece(std::string_view& bytes);

std::string Pack(Snapshot snapshot);
absl::StatusOr<Snapshot> Unpack(std::string_view bytes);

}  // namespace markval

#endif  // MARKVAL_SERVER_STORE_BYTES_H_
