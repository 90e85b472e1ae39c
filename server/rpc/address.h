#ifndef MARKVAL_SERVER_RPC_ADDRESS_H_
#define MARKVAL_SERVER_RPC_ADDRESS_H_

#include <string>

#include "server/core/base/error.h"

namespace markval {

// The address to listen on for the value of an `option`. Refuses one that is malformed, one that
// other machines can reach unless `open`, and a socket file that another server is using.
absl::StatusOr<std::string> ListeningAddress(const char* option, const std::string& listen,
                                             bool open);

}  // namespace markval

#endif  // MARKVAL_SERVER_RPC_ADDRESS_H_
