#ifndef MARKVAL_SERVER_FORMATS_FOREIGN_H_
#define MARKVAL_SERVER_FORMATS_FOREIGN_H_

#include <string_view>

#include "absl/status/status.h"

// Formats that are recognised, so that the error can name them, and are not read.
namespace markval {

// How much of a file's start CheckIsText needs, if the file has that much.
inline constexpr size_t kSignatureBytes = 512;

// Whether a file is a tar archive, or is compressed with xz and so may be one.
bool MayBeArchive(std::string_view head);
// Refuses a file that is binary, or in UTF-16.
absl::Status CheckIsText(std::string_view head);
// Refuses text in another tool's language.
absl::Status CheckNotForeign(std::string_view head);

}  // namespace markval

#endif  // MARKVAL_SERVER_FORMATS_FOREIGN_H_
