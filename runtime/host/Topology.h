// The machine's cores, and how they share caches and memory.
#pragma once

#include <array>
#include <sched.h>
#include <vector>

struct hwloc_topology;

namespace ingot {

struct Core {
  /// Its hardware threads, as the system numbers them.
  std::vector<unsigned> cpus;
  /// The same for cores that share their last cache.
  unsigned cache = 0;
  /// The NUMA node of its nearest memory.
  unsigned node = 0;
  /// False for an efficiency core.
  bool isFast = true;
};

/// The kernel refuses an affinity mask that is smaller than its own, which has at most 8,192 bits.
using CpuMask = std::array<cpu_set_t, 8>;

std::vector<Core> coresOf(hwloc_topology *topology);

/// What the calling thread's affinity leaves of this machine's cores.
std::vector<Core> allowedCores();

} // namespace ingot
