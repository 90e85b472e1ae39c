#ifndef MARKVAL_PROTO_PROCESS_H_
#define MARKVAL_PROTO_PROCESS_H_

#include <filesystem>
#include <fstream>
#include <string>

namespace markval {

// Names the set of processes that this one can know by their ids: its kernel's run, and its
// namespace. The header `markval-process` is this and then an id. Empty where it cannot be told.
inline const std::string& ProcessSpace() {
  static const std::string space = []() -> std::string {
    std::string boot;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    std::error_code error;
    const std::string ids = std::filesystem::read_symlink("/proc/self/ns/pid", error);
    return boot.empty() || error ? "" : boot + "/" + ids + "/";
  }();
  return space;
}

}  // namespace markval

#endif  // MARKVAL_PROTO_PROCESS_H_
