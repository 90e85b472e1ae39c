#ifndef MARKVAL_SERVER_POOL_MACHINE_H_
#define MARKVAL_SERVER_POOL_MACHINE_H_

#include <filesystem>

namespace markval {

// The CPUs this process may really use: its affinity mask, capped by the tightest quota among its
// control groups. `root` is where `proc` and `sys` are mounted.
int UsableCpus(const std::filesystem::path& root = "/");

// The same for memory, in bytes.
double UsableMemory(const std::filesystem::path& root = "/");

// The bytes of the whole machine, whatever this process may use of them.
double MachineMemory();

// The bytes that this process holds.
double ResidentMemory();

}  // namespace markval

#endif  // MARKVAL_SERVER_POOL_MACHINE_H_
