#ifndef MARKVAL_SERVER_RPC_MODEL_UPLOAD_H_
#define MARKVAL_SERVER_RPC_MODEL_UPLOAD_H_

#include "markval/v1/model.grpc.pb.h"
#include "server/core/model/model.h"
#include "server/pool/pool.h"
#include "server/rpc/call.h"

namespace markval {

using ModelUpload = Requests<grpc::ServerReader<v1::CreateModelRequest>, v1::CreateModelRequest>;

// Builds the model of a CreateModel call, as its chunks come.
absl::StatusOr<Model> ReadModelUpload(const v1::ModelSpec& spec, ModelUpload& upload, Pool& pool);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_MODEL_UPLOAD_H_
