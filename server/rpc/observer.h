#ifndef MARKVAL_SERVER_RPC_OBSERVER_H_
#define MARKVAL_SERVER_RPC_OBSERVER_H_

#include <grpcpp/support/server_interceptor.h>

#include <memory>

#include "server/web/metrics.h"

namespace markval {

// Logs each call when it ends, and counts it in `metrics`, which must outlive the server.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> MakeObserver(
    Metrics& metrics);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_OBSERVER_H_
