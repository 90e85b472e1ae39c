#ifndef MARKVAL_SERVER_RPC_SIMULATION_H_
#define MARKVAL_SERVER_RPC_SIMULATION_H_

#include "markval/v1/model.grpc.pb.h"
#include "markval/v1/session.grpc.pb.h"
#include "server/host/host.h"

// The calls that run a model's episodes.
namespace markval {

absl::Status ServeSimulate(
    Host& host, const std::string& workspace, grpc::ServerContext& context,
    grpc::ServerReaderWriter<v1::SimulateResponse, v1::SimulateRequest>& stream);

absl::Status ServeTrain(Host& host, const std::string& workspace, grpc::ServerContext& context,
                        grpc::ServerReaderWriter<v1::TrainResponse, v1::TrainRequest>& stream);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_SIMULATION_H_
