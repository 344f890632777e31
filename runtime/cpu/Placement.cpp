#include "runtime/cpu/Placement.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace ingot {
namespace {

/// A worker looks at the run of each in its cluster, but at only one word of most other clusters.
constexpr size_t MostInCluster = 8;
/// An efficiency core has about half the width of vectors.
constexpr uint32_t FastShares = 2;

/// Sorts the fast cores first, since worker 0 is the caller, who does the work between steps.
auto kindOf(const Core &core) { return std::tuple(!core.isFast, core.node, core.cache); }

} // namespace

Placement::Placement(std::vector<Core> cores, unsigned workers) {
  if (cores.size() != workers)
    cores.assign(workers, Core());
  // Some must do the serial work.
  if (std::ranges::none_of(cores, &Core::isFast))
    for (Core &core : cores)
      core.isFast = true;
  std::ranges::sort(cores, {}, kindOf);

  const bool pins = kindOf(cores.front()) != kindOf(cores.back());
  for (auto first = cores.begin(); first != cores.end();) {
    const auto end = std::ranges::upper_bound(cores, kindOf(*first), {}, kindOf);
    addClusters({first, end}, pins);
    if (pins && std::ranges::count(allNodes, first->node) == 0)
      allNodes.push_back(first->node);
    first = end;
  }

  const size_t count = allClusters.size();
  for (unsigned own = 0; own < count; ++own) {
    const Core &here = cores[allClusters[own].begin];
    std::vector<unsigned> &nearest = allClusters[own].nearest;
    nearest.resize(count);
    std::iota(nearest.begin(), nearest.end(), 0);
    std::ranges::sort(nearest, {}, [&](unsigned other) {
      const Core &there = cores[allClusters[other].begin];
      return std::tuple(there.node != here.node, there.cache != here.cache,
                        (other + count - own) % count);
    });
  }
}

void Placement::addClusters(std::span<const Core> cores, bool pins) {
  Cluster cluster{.isFast = cores.front().isFast};
  if (pins)
    for (const Core &core : cores)
      cluster.cpus.insert(cluster.cpus.end(), core.cpus.begin(), core.cpus.end());
  const unsigned first = workers();
  const size_t count = (cores.size() + MostInCluster - 1) / MostInCluster;
  for (size_t number = 1; number <= count; ++number) {
    cluster.begin = workers();
    cluster.end = first + cores.size() * number / count;
    while (workers() < cluster.end) {
      clusterNumbers.push_back(allClusters.size());
      sharesBefore.push_back(sharesBefore.back() + (cluster.isFast ? FastShares : 1));
    }
    allClusters.push_back(cluster);
  }
}

uint32_t Placement::unitsFor(int64_t tasks) const {
  const int64_t room = int64_t{sharesBefore.back()} * (MaxUnitsInRun / FastShares);
  return std::min<int64_t>({tasks, room, MaxUnits});
}

} // namespace ingot
