#ifndef MARKVAL_SERVER_RPC_SERVICES_H_
#define MARKVAL_SERVER_RPC_SERVICES_H_

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "markval/v1/model.pb.h"
#include "markval/v1/policy.pb.h"
#include "server/host/host.h"
#include "server/rpc/gate.h"
#include "server/rpc/shared_memory.h"

// The gRPC services, each in its own file. A handler decodes, calls the host, and encodes.
namespace markval {

std::unique_ptr<grpc::Service> MakeModelService(Host& host, Gate& gate, const SharedMemory& memory);
std::unique_ptr<grpc::Service> MakePolicyService(Host& host, Gate& gate);
std::unique_ptr<grpc::Service> MakeSessionService(Host& host, Gate& gate);
std::unique_ptr<grpc::Service> MakeSolverService(Host& host, Gate& gate);
std::unique_ptr<grpc::Service> MakeWorkspaceService(Host& host, Gate& gate);

void DescribeModel(const std::string& name, const Model& model, v1::Model* message);
void DescribePolicy(const std::string& name, const Policy& policy, v1::Policy* message);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_SERVICES_H_
