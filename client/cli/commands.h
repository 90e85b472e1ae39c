#ifndef MARKVAL_CLIENT_CLI_COMMANDS_H_
#define MARKVAL_CLIENT_CLI_COMMANDS_H_

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "markval/client.h"

// Each command prints its result and returns the exit status, or an error for main to print.
namespace markval::cli {

// `solve` and `evaluate`.
absl::StatusOr<int> Solve(const client::Client& client, const Arguments& arguments);
absl::StatusOr<int> Learn(const client::Client& client, const Arguments& arguments);
absl::StatusOr<int> Simulate(const client::Client& client, const Arguments& arguments);
// `models`, `policies`, `sessions` and `solves`.
absl::StatusOr<int> Manage(const client::Client& client, const Arguments& arguments);

absl::StatusOr<int> Export(const client::Client& client, const Arguments& arguments);
absl::StatusOr<int> Inspect(const client::Client& client, const Arguments& arguments);
absl::StatusOr<int> Track(const client::Client& client, const Arguments& arguments);
absl::StatusOr<int> Health(const client::Client& client, const Arguments& arguments);
absl::StatusOr<int> Backup(const client::Client& client, const Arguments& arguments);
absl::StatusOr<int> Restore(const client::Client& client, const Arguments& arguments);

}  // namespace markval::cli

#endif  // MARKVAL_CLIENT_CLI_COMMANDS_H_
