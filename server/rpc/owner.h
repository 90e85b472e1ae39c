#ifndef MARKVAL_SERVER_RPC_OWNER_H_
#define MARKVAL_SERVER_RPC_OWNER_H_

#include <string>

#include "absl/status/status.h"

// Admits only the user who runs the server, by asking the kernel who holds the other end of a
// connection over loopback. Each fails with kForbidden for anyone else, and if the kernel cannot
// say.
namespace markval {

// `peer` is as gRPC names it, and `host` and `port` are where the server listens. A peer in this
// process, or on a Unix socket, whose permissions guard it, is admitted.
absl::Status CheckPeerIsOwner(const std::string& peer, const std::string& host, int port);
// For a socket that the server has accepted.
absl::Status CheckPeerIsOwner(int socket);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_OWNER_H_
