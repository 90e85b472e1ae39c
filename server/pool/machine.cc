#include "server/pool/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

namespace markval {
namespace {

// One group's quota in CPUs, under cgroup v2 or v1. Both spell "none" as no positive number.
double Quota(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? quota / period : std::numeric_limits<double>::infinity();
}

// The same for memory, in bytes.
double MemoryQuota(const std::filesystem::path& group) {
  double bytes = 0;
  std::ifstream(group / "memory.max") >> bytes;
  std::ifstream(group / "memory.limit_in_bytes") >> bytes;
  return bytes > 0 ? bytes : std::numeric_limits<double>::infinity();
}

// The least of `most` and the quotas of this process's groups and of those that hold them.
double Least(double most, double (*quota)(const std::filesystem::path&),
             const std::filesystem::path& root) {
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    most = std::min(most, quota(group));
    for (const auto& part : std::filesystem::path(path).relative_path())
      most = std::min(most, quota(group /= part));
  }
  return most;
}

}  // namespace

int UsableCpus(const std::filesystem::path& root) {
  cpu_set_t mask;
  double cpus = std::max(1U, std::thread::hardware_concurrency());
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) cpus = CPU_COUNT(&mask);
  return static_cast<int>(std::ceil(Least(cpus, Quota, root)));
}

double MachineMemory() { return 1.0 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

double UsableMemory(const std::filesystem::path& root) {
  return Least(MachineMemory(), MemoryQuota, root);
}

double ResidentMemory() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace markval
