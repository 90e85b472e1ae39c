#include "server/pool/cpus.h"

#include <sched.h>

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

}  // namespace

int UsableCpus(const std::filesystem::path& root) {
  cpu_set_t mask;
  double cpus = std::max(1U, std::thread::hardware_concurrency());
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) cpus = CPU_COUNT(&mask);

  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    cpus = std::min(cpus, Quota(group));
    for (const auto& part : std::filesystem::path(path).relative_path()) {
      cpus = std::min(cpus, Quota(group /= part));
    }
  }
  return static_cast<int>(std::ceil(cpus));
}

}  // namespace markval
