#ifndef MARKVAL_SERVER_RPC_SERVICES_H_
#define MARKVAL_SERVER_RPC_SERVICES_H_

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/host/host.h"

// The gRPC services, each in its own file. A handler decodes, calls the host, and encodes.
namespace markval {

std::unique_ptr<grpc::Service> MakeModelService(Host& host);
std::unique_ptr<grpc::Service> MakePolicyService(Host& host);
std::unique_ptr<grpc::Service> MakeSessionService(Host& host);
std::unique_ptr<grpc::Service> MakeSolverService(Host& host);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_SERVICES_H_
