#ifndef MARKVAL_SERVER_RPC_ROWS_H_
#define MARKVAL_SERVER_RPC_ROWS_H_

#include "server/rpc/call.h"
#include "server/rpc/columns.h"

namespace markval {

inline constexpr int kRowsToAMessage = 1 << 15;

// Sends a model's labels, and then each `response` that `fill` adds rows to, until it returns false
// or fails.
template <typename Response, typename Stream, typename Fill>
absl::Status SendRows(Stream* stream, const Model& model, bool valuations, const Fill& fill) {
  Response response;
  Chunks chunks;
  do {
    PutLabels(*model.spaces, chunks, response.mutable_labels(), {.valuations = valuations});
    PutObservations(model, chunks, response.mutable_labels());
    RETURN_IF_ERROR(Send(stream, response));
  } while (chunks.Next());
  for (bool more = true; more;) {
    response.Clear();
    ASSIGN_OR_RETURN(more, absl::StatusOr<bool>(fill(response)));
    RETURN_IF_ERROR(Send(stream, response));
  }
  return absl::OkStatus();
}

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_ROWS_H_
