#ifndef MARKVAL_SERVER_RPC_MODEL_UPLOAD_H_
#define MARKVAL_SERVER_RPC_MODEL_UPLOAD_H_

#include "markval/v1/model.grpc.pb.h"
#include "server/core/model/model.h"
#include "server/pool/pool.h"
#include "server/rpc/call.h"
#include "server/rpc/shared_memory.h"

namespace markval {

// The requests of a CreateModel call, whether they come in the call or through shared memory.
class ModelUpload {
 public:
  using Request = v1::CreateModelRequest;

  ModelUpload(grpc::ServerContext* context, grpc::ServerReader<Request>* reader,
              const SharedMemory& memory)
      : requests_(context, reader), memory_(memory) {}

  // As in Requests.
  const Request& first() const { return requests_.first(); }
  absl::Status ForEach(absl::FunctionRef<absl::Status(const Request&)> handle);

 private:
  Requests<grpc::ServerReader<Request>, Request> requests_;
  const SharedMemory& memory_;
};

// Builds the model of a CreateModel call, as its chunks come.
absl::StatusOr<Model> ReadModelUpload(const v1::ModelSpec& spec, ModelUpload& upload, Pool& pool);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_MODEL_UPLOAD_H_
