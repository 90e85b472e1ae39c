#ifndef MARKVAL_SERVER_HOST_BACKUP_H_
#define MARKVAL_SERVER_HOST_BACKUP_H_

#include <map>
#include <string>
#include <string_view>

#include "server/host/host.h"

// A workspace's named resources as one file, in the format of docs/storage.md.
namespace markval {

absl::Status WriteBackup(Host& host, const std::string& workspace,
                         absl::FunctionRef<absl::Status(std::string_view)> write);

// Adds all of them or none, and returns how many there were of each kind.
absl::StatusOr<std::map<std::string, int32_t>> RestoreBackup(Host& host,
                                                             const std::string& workspace,
                                                             std::string_view file);

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_BACKUP_H_
