#ifndef MARKVAL_SERVER_HOST_NAMES_H_
#define MARKVAL_SERVER_HOST_NAMES_H_

#include <string>

#include "server/core/base/error.h"

namespace markval {

// Who asked for a resource. Each part may be unknown.
struct Origin {
  std::string request;  // The id by which a repeated call is known.
  std::string client;   // The id of the client, with which its scratch resources go.
  int process = 0;      // The client's, if it runs on this machine.
};

// Checks a name chosen by a user against the rule in common.proto. `what` names it in the error.
absl::Status CheckName(const std::string& what, const std::string& name);

// A name that no user can choose and that no earlier run of the server will have used.
std::string NewScratchName();
bool IsScratchName(const std::string& name);

std::string PageTokenAfter(const std::string& name);
absl::StatusOr<std::string> NameOfPageToken(const std::string& token);

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_NAMES_H_
