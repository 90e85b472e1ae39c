#ifndef MARKVAL_CLIENT_CLI_COMPANIONS_H_
#define MARKVAL_CLIENT_CLI_COMPANIONS_H_

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "markval/client.h"

namespace markval::cli {

// Reads the files of labels and rewards that the options name, and those that lie beside a `.tra`
// file: the ones with its name, then perhaps digits or a dotted part, and then their own ending.
absl::StatusOr<client::Companions> ReadCompanions(const Arguments& arguments);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_COMPANIONS_H_
