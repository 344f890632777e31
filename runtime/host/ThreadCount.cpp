#include "runtime/host/ThreadCount.h"

#include "runtime/host/Cgroups.h"
#include "runtime/host/Topology.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <cmath>
#include <fstream>

namespace ingot {
namespace fs = std::filesystem;
namespace {

/// No limit is spelled "max" in version 2 and -1 in version 1.
std::optional<double> quotaOf(const fs::path &group) {
  double quota = 0;
  double period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

} // namespace

std::optional<double> cgroupCpuQuota(const fs::path &root) {
  std::optional<double> tightest;
  for (const fs::path &group : cgroupFolders("cpu", root))
    if (const auto quota = quotaOf(group))
      tightest = std::min(*quota, tightest.value_or(*quota));
  return tightest;
}

unsigned defaultThreadCount() {
  const double cores = std::clamp<unsigned>(allowedCores().size(), 1, limits::MaxThreads);
  return static_cast<unsigned>(std::min(cores, std::ceil(cgroupCpuQuota().value_or(cores))));
}

} // namespace ingot
