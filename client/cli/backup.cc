// The commands about a server as a whole: `health`, `backup` and `restore`.

#include <fmt/format.h>
#include <sys/stat.h>

#include "client/cli/commands.h"
#include "client/cli/input.h"
#include "client/cli/report.h"

namespace markval::cli {

absl::StatusOr<int> Health(const client::Client& client, const Arguments& /*arguments*/) {
  if (absl::Status status = client.CheckHealth(); !status.ok()) return status;
  Note("serving");
  return 0;
}

absl::StatusOr<int> Backup(const client::Client& client, const Arguments& arguments) {
  umask(077);
  const std::string path = arguments.input == "-" ? "/dev/stdout" : arguments.input;
  const absl::Status status =
      Replace(path, [&](std::ostream& file) { return client.Backup(file); });
  if (!status.ok()) return status;
  return 0;
}

absl::StatusOr<int> Restore(const client::Client& client, const Arguments& arguments) {
  auto file = Open(arguments.input);
  if (!file.ok()) return file.status();
  const auto added = client.Restore(**file);
  if (!added.ok()) return InFile(arguments.input, added.status());
  Note(fmt::format("restored {} models, {} policies and {} sessions", added->models(),
                   added->policies(), added->sessions()));
  return 0;
}

}  // namespace markval::cli
