#ifndef MARKVAL_SERVER_RPC_CLUSTER_UPLOAD_H_
#define MARKVAL_SERVER_RPC_CLUSTER_UPLOAD_H_

#include <memory>

#include "server/rpc/model_upload.h"

namespace markval {

// Gives the model of an upload to the host's ranks, and returns what the server keeps of it. The
// ranks build rules for all states themselves. Columns and UMB files are passed on in pieces, and
// any other model is first made whole here.
absl::StatusOr<std::shared_ptr<const Model>> PlaceOnCluster(const v1::ModelSpec& spec,
                                                            bool has_rules, ModelUpload& upload,
                                                            Host& host,
                                                            const link::Cluster::Caller& caller);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_CLUSTER_UPLOAD_H_
