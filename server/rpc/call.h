#ifndef MARKVAL_SERVER_RPC_CALL_H_
#define MARKVAL_SERVER_RPC_CALL_H_

#include <grpcpp/server_context.h>

#include <string>

#include "absl/functional/function_ref.h"
#include "server/core/error.h"

// What every handler does the same way. Each call has a thread of its own, which may block: that
// is the back-pressure on its client, and holds up nobody else.
namespace markval {

// Runs a handler with the call's workspace, and encodes its error or exception.
grpc::Status Handle(grpc::ServerContext* context,
                    absl::FunctionRef<absl::Status(const std::string& workspace)> handler);

// The requests of a client stream.
template <typename Stream, typename Request>
class Requests {
 public:
  Requests(grpc::ServerContext* context, Stream* stream) : context_(context), stream_(stream) {
    Advance();
  }

  // The first request, until ForEach moves on. Empty if the client sent none.
  const Request& first() const { return request_; }

  // Calls `handle` on each request from the first. Fails unless the client ended the stream
  // itself, so that half an upload is never taken for the whole.
  absl::Status ForEach(absl::FunctionRef<absl::Status(const Request&)> handle) {
    for (; open_; Advance()) RETURN_IF_ERROR(handle(request_));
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
    open_ = stream_->Read(&request_);
  }

  grpc::ServerContext* context_;
  Stream* stream_;
  Request request_;
  bool open_ = false;
};

template <typename Request, typename Stream>
Requests<Stream, Request> ReadRequests(grpc::ServerContext* context, Stream* stream) {
  return {context, stream};
}

template <typename Stream, typename Response>
absl::Status Send(Stream* stream, const Response& response) {
  return stream->Write(response) ? absl::OkStatus() : Error(kCancelled, "the caller has left");
}

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_CALL_H_
