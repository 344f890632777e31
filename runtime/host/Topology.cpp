#include "runtime/host/Topology.h"

#include "runtime/support/Error.h"
#include "runtime/support/MemoryLimits.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <hwloc.h>
#include <memory>
#include <span>

namespace ingot {
namespace {

/// Efficiency cores reach about three quarters of the fast ones' clock. The best cores of a chip
/// that has only one kind are a few percent above the others.
constexpr double LeastShareOfFast = 0.85;

/// What hwloc says of a kind of core, or 0.
double ratingOf(hwloc_topology *topology, int kind, std::string_view name) {
  unsigned count = 0;
  hwloc_info_s *infos = nullptr;
  hwloc_cpukinds_get_info(topology, kind, nullptr, nullptr, &count, &infos, 0);
  for (const hwloc_info_s &info : std::span(infos, count))
    if (name == info.name)
      return std::strtod(info.value, nullptr);
  return 0;
}

bool isFast(hwloc_topology *topology, hwloc_obj *core) {
  const int own = hwloc_cpukinds_get_by_cpuset(topology, core->cpuset, 0);
  // Linux gives the capacity of Arm's cores, and for most others only their clock.
  for (const char *name : {"LinuxCapacity", "FrequencyMaxMHz"}) {
    const double rating = ratingOf(topology, own, name);
    for (int kind = 0; kind < hwloc_cpukinds_get_nr(topology, 0); ++kind)
      if (rating > 0 && rating < LeastShareOfFast * ratingOf(topology, kind, name))
        return false;
  }
  return true;
}

/// Its first CPU stands for it. A cache of one core is shared with nobody, so where the system
/// names no other, the package takes its place.
unsigned lastCacheOf(hwloc_obj *core) {
  hwloc_obj *found = core;
  for (hwloc_obj *above = core->parent; above; above = above->parent) {
    const bool isAlone = hwloc_bitmap_isequal(found->cpuset, core->cpuset) != 0;
    if (hwloc_obj_type_is_cache(above->type) ||
        (isAlone && (above->type == HWLOC_OBJ_PACKAGE || !above->parent)))
      found = above;
  }
  return hwloc_bitmap_first(found->cpuset);
}

std::vector<Core> machineCores() {
  hwloc_topology *topology = nullptr;
  if (hwloc_topology_init(&topology) != 0)
    throw std::bad_alloc();
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology *)> owner(topology,
                                                                          hwloc_topology_destroy);
  // Otherwise it visits each CPU to ask it, which takes long on a busy machine. What is allowed may
  // change, so `allowedCores` looks at that each time.
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING |
                                         HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (hwloc_topology_load(topology) != 0)
    fail("cannot learn this machine's cores: ", describeErrno(errno));
  return coresOf(topology);
}

} // namespace

std::vector<Core> coresOf(hwloc_topology *topology) {
  std::vector<Core> cores;
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  for (hwloc_obj *core = hwloc_get_obj_by_depth(topology, depth, 0); core;
       core = core->next_cousin) {
    cores.push_back({.cache = lastCacheOf(core),
                     .node = static_cast<unsigned>(hwloc_bitmap_first(core->nodeset)),
                     .isFast = isFast(topology, core)});
    for (int cpu = -1; (cpu = hwloc_bitmap_next(core->cpuset, cpu)) >= 0;)
      cores.back().cpus.push_back(cpu);
  }
  return cores;
}

std::vector<Core> allowedCores() {
  static const std::vector<Core> All = machineCores();
  CpuMask mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  std::vector<Core> cores = All;
  for (Core &core : cores)
    std::erase_if(core.cpus,
                  [&](unsigned cpu) { return !CPU_ISSET_S(cpu, sizeof mask, mask.data()); });
  std::erase_if(cores, [](const Core &core) { return core.cpus.empty(); });
  return cores;
}

} // namespace ingot
