#include "server/core/base/error.h"

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"

namespace markval::inline base {
namespace {

constexpr char kReasonKey[] = "markval-reason";
constexpr char kRowKey[] = "markval-row";

}  // namespace

absl::Status MakeError(Reason reason, const std::string& text) {
  absl::Status status(reason.code, text);
  status.SetPayload(kReasonKey, absl::Cord(reason.word));
  return status;
}

absl::Status AtRow(size_t row, absl::Status status) {
  status.SetPayload(kRowKey, absl::Cord(absl::string_view(std::to_string(row))));
  return status;
}

std::optional<size_t> RowOf(const absl::Status& status) {
  const auto row = status.GetPayload(kRowKey);
  if (!row) return std::nullopt;
  return std::stoull(std::string(*row));
}

std::string ReasonOf(const absl::Status& status) {
  return std::string(status.GetPayload(kReasonKey).value_or(absl::Cord()));
}

absl::Status Prefixed(std::string_view place, const absl::Status& status) {
  return Error({status.code(), ReasonOf(status).c_str()}, "{}: {}", place,
               std::string(status.message()));
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 60;
  size_t size = std::min(text.size(), kLongest);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;  // Inside UTF-8.
  return fmt::format("'{}{}'", absl::Utf8SafeCHexEscape(std::string(text.substr(0, size))),
                     size < text.size() ? "..." : "");
}

}  // namespace markval::inline base
