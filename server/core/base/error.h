#ifndef MARKVAL_SERVER_CORE_BASE_ERROR_H_
#define MARKVAL_SERVER_CORE_BASE_ERROR_H_

#include <fmt/core.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace markval::inline base {

// A kind of failure: its canonical code and the stable word that clients match on. The list is
// documented in common.proto.
struct Reason {
  absl::StatusCode code;
  const char* word;
};

inline constexpr Reason kBadOption{absl::StatusCode::kInvalidArgument, "BAD_OPTION"};
inline constexpr Reason kBadName{absl::StatusCode::kInvalidArgument, "BAD_NAME"};
inline constexpr Reason kBadFile{absl::StatusCode::kInvalidArgument, "BAD_FILE"};
inline constexpr Reason kBadModel{absl::StatusCode::kInvalidArgument, "BAD_MODEL"};
inline constexpr Reason kBadPolicy{absl::StatusCode::kInvalidArgument, "BAD_POLICY"};
inline constexpr Reason kBadBatch{absl::StatusCode::kInvalidArgument, "BAD_BATCH"};
inline constexpr Reason kImpossibleObservation{absl::StatusCode::kInvalidArgument,
                                               "IMPOSSIBLE_OBSERVATION"};
inline constexpr Reason kNeedsMinimize{absl::StatusCode::kInvalidArgument, "NEEDS_MINIMIZE"};
inline constexpr Reason kOutOfOrder{absl::StatusCode::kInvalidArgument, "OUT_OF_ORDER"};
inline constexpr Reason kNotFound{absl::StatusCode::kNotFound, "NOT_FOUND"};
inline constexpr Reason kAlreadyExists{absl::StatusCode::kAlreadyExists, "ALREADY_EXISTS"};
inline constexpr Reason kNoAnswer{absl::StatusCode::kFailedPrecondition, "NO_ANSWER"};
inline constexpr Reason kSequenceGap{absl::StatusCode::kFailedPrecondition, "SEQUENCE_GAP"};
inline constexpr Reason kOverLimit{absl::StatusCode::kResourceExhausted, "OVER_LIMIT"};
inline constexpr Reason kNoToken{absl::StatusCode::kUnauthenticated, "NO_TOKEN"};
inline constexpr Reason kForbidden{absl::StatusCode::kPermissionDenied, "FORBIDDEN"};
inline constexpr Reason kStorageFailed{absl::StatusCode::kUnavailable, "STORAGE_FAILED"};
inline constexpr Reason kRanksFailed{absl::StatusCode::kAborted, "RANKS_FAILED"};
inline constexpr Reason kDamaged{absl::StatusCode::kDataLoss, "DAMAGED"};
inline constexpr Reason kCancelled{absl::StatusCode::kCancelled, "CANCELLED"};

absl::Status MakeError(Reason reason, const std::string& text);

template <typename... Args>
absl::Status Error(Reason reason, fmt::format_string<Args...> format, Args&&... args) {
  return MakeError(reason, fmt::format(format, std::forward<Args>(args)...));
}

// Marks which row of its input an error is about. Callers, who know where that row came from, say
// so with `Prefixed`.
absl::Status AtRow(size_t row, absl::Status status);
std::optional<size_t> RowOf(const absl::Status& status);
std::string ReasonOf(const absl::Status& status);
// The same error, with its text after `place`.
absl::Status Prefixed(std::string_view place, const absl::Status& status);

// Users' text for a message: quoted, cut short, and with control characters escaped.
std::string Quote(std::string_view text);

}  // namespace markval::inline base

#define MARKVAL_JOIN_INNER(a, b) a##b
#define MARKVAL_JOIN(a, b) MARKVAL_JOIN_INNER(a, b)

#define RETURN_IF_ERROR(expression) \
  MARKVAL_RETURN_IF_ERROR(MARKVAL_JOIN(failure_, __COUNTER__), expression)
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared.
#define MARKVAL_RETURN_IF_ERROR(name, expression)       \
  do {                                                  \
    if (absl::Status name = (expression); !name.ok()) { \
      return name;                                      \
    }                                                   \
  } while (false)
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)                                                  \
  auto MARKVAL_JOIN(result_, __LINE__) = (expression);                                        \
  if (!MARKVAL_JOIN(result_, __LINE__).ok()) return MARKVAL_JOIN(result_, __LINE__).status(); \
  target = *std::move(MARKVAL_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

#endif  // MARKVAL_SERVER_CORE_BASE_ERROR_H_
