#ifndef MARKVAL_SERVER_RPC_CALL_H_
#define MARKVAL_SERVER_RPC_CALL_H_

#include <grpcpp/server_context.h>

#include <string>

#include "absl/functional/function_ref.h"
#include "server/core/base/error.h"
#include "server/core/base/limits.h"
#include "server/core/base/memory.h"
#include "server/rpc/gate.h"

// The messages of a call, for a handler that the gate has let in.
namespace markval {

// The requests of a client stream.
template <typename Stream, typename Request>
class Requests {
 public:
  Requests(grpc::ServerContext* context, Stream* stream) : context_(context), stream_(stream) {
    Advance();
  }

  // From here on the client may be silent for as long as it likes.
  void AllowIdling() { idles_ = true; }

  // The first request, until ForEach moves on. Empty if the client sent none.
  const Request& first() const { return request_; }

  // Calls `handle` on each request from the first. Fails unless the client ended the stream
  // itself, so that half an upload is never taken for the whole.
  absl::Status ForEach(absl::FunctionRef<absl::Status(const Request&)> handle) {
    for (; open_; Advance()) {
      if (!idles_) RETURN_IF_ERROR(ReserveMemory("the request", 1e6));
      RETURN_IF_ERROR(handle(request_));
    }
    if (context_->IsCancelled()) return Error(kCancelled, "the call was cancelled");
    // gRPC reports a message that does not parse as the end of the stream.
    if (request_.ByteSizeLong() > 0) {
      return Error(kBadOption, "a request does not parse; is all of its text UTF-8?");
    }
    return absl::OkStatus();
  }

 private:
  void Advance() {
    request_.Clear();
    std::optional<Gate::Waiting> waiting;
    if (!idles_) waiting.emplace();
    open_ = stream_->Read(&request_);
  }

  grpc::ServerContext* context_;
  Stream* stream_;
  Request request_;
  bool open_ = false;
  bool idles_ = false;
};

template <typename Request, typename Stream>
Requests<Stream, Request> ReadRequests(grpc::ServerContext* context, Stream* stream) {
  return {context, stream};
}

template <typename Stream, typename Response>
absl::Status Send(Stream* stream, const Response& response, Gate::Visit* visit = Gate::current()) {
  const Gate::Waiting waiting(visit);
  return stream->Write(response) ? absl::OkStatus() : Error(kCancelled, "the caller has left");
}

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_CALL_H_
