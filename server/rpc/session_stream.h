#ifndef MARKVAL_SERVER_RPC_SESSION_STREAM_H_
#define MARKVAL_SERVER_RPC_SESSION_STREAM_H_

#include "markval/v1/session.grpc.pb.h"
#include "server/host/host.h"
#include "server/rpc/gate.h"

namespace markval {

// Handles one call of Stream, to its end.
absl::Status ServeStream(Host& host, const Gate& gate, const std::string& workspace,
                         grpc::ServerContext& context,
                         grpc::ServerReaderWriter<v1::StreamResponse, v1::StreamRequest>& stream);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_SESSION_STREAM_H_
