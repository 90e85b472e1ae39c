#ifndef MARKVAL_SERVER_HOST_STORED_H_
#define MARKVAL_SERVER_HOST_STORED_H_

#include <memory>

#include "server/host/session.h"

// Each kind of resource, to and from what the store holds.
namespace markval {

Store::Contents ContentsOf(const Model& model);
Store::Contents ContentsOf(const Policy& policy);
Store::Contents ContentsOf(const Session& session);

absl::Status Restore(const Store::Contents& contents, Pool& pool,
                     std::shared_ptr<const Model>& model);
absl::Status Restore(const Store::Contents& contents, Pool& pool,
                     std::shared_ptr<const Policy>& policy);
absl::Status Restore(const Store::Contents& contents, Pool& pool,
                     std::shared_ptr<Session>& session);

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_STORED_H_
