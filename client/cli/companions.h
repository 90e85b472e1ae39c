#ifndef MARKVAL_CLIENT_CLI_COMPANIONS_H_
#define MARKVAL_CLIENT_CLI_COMPANIONS_H_

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "markval/client.h"

namespace markval::cli {

// Reads the files of labels and rewards that the options name, and those that go with a `.tra`
// file.
absl::StatusOr<client::Companions> ReadCompanions(const client::Client& client,
                                                  const Arguments& arguments);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_COMPANIONS_H_
