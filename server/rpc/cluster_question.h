#ifndef MARKVAL_SERVER_RPC_CLUSTER_QUESTION_H_
#define MARKVAL_SERVER_RPC_CLUSTER_QUESTION_H_

#include <memory>
#include <optional>

#include "server/link/cluster.h"
#include "server/rpc/answers.h"

namespace markval {

// Asks a question of a model on the cluster. `options` are those of `question`, with the time that
// is left. Unless the answer is wanted `whole`, its messages go to `send` as the ranks give them,
// and this returns nothing.
absl::StatusOr<std::optional<Found>> AskCluster(link::Cluster& cluster,
                                                const std::shared_ptr<const Model>& model,
                                                const v1::Question& question,
                                                const question::Options& options, bool whole,
                                                const link::Cluster::Caller& caller,
                                                absl::FunctionRef<absl::Status(v1::Answer&)> send);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_CLUSTER_QUESTION_H_
