#ifndef MARKVAL_SERVER_RPC_MODEL_UPLOAD_H_
#define MARKVAL_SERVER_RPC_MODEL_UPLOAD_H_

#include "markval/v1/model.grpc.pb.h"
#include "server/core/rules/explorer.h"
#include "server/host/host.h"
#include "server/rpc/shared_memory.h"

namespace markval {

// The requests of an upload, whether they come in the call or through shared memory.
class ModelUpload {
 public:
  using Request = v1::CreateModelRequest;
  using Handler = absl::FunctionRef<absl::Status(const Request&)>;
  // Calls a handler on each request of the call.
  using Source = absl::FunctionRef<absl::Status(Handler)>;

  ModelUpload(Source source, const SharedMemory& memory) : source_(source), memory_(memory) {}

  absl::Status ForEach(Handler handle);

 private:
  const Source source_;
  const SharedMemory& memory_;
};

// The model of an upload, from its chunks as they come. Of rules it has only the definition. With
// an `archive`, a UMB file is put there, and the model is empty.
absl::StatusOr<Model> ReadGivenModel(const v1::ModelSpec& spec, bool has_rules, ModelUpload& upload,
                                     Pool& pool, DiskFile* archive = nullptr);

// Gives that what its spec says, and builds its rules in turn with the solves.
absl::StatusOr<Model> CompleteModel(const v1::ModelSpec& spec, Model model, Host& host,
                                    std::function<bool()> cancelled, const rules::Watcher& watcher);

// Appends them to `all`, and their intervals to `low` and `high`.
absl::Status AddOutcomes(const v1::Outcomes& outcomes, Array<Transition>& all, Array<double>& low,
                         Array<double>& high);
ModelChunk ChunkOf(const v1::ModelColumns& columns);
// The error for an upload that gives its model in several ways.
absl::Status MixedUpload();

absl::Status ListCompanions(const v1::FindCompanionsRequest& request,
                            v1::FindCompanionsResponse& response);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_MODEL_UPLOAD_H_
