// Where the pool's workers run, and how a stage's tasks are dealt to them.
//
// Take 8 fast cores and 12 efficiency cores. Workers 0 to 7 are the fast ones, and form a cluster;
// the others form two clusters of 6. A fast worker has 2 shares and the others 1, so of a stage's
// 56 units worker 0 owns units 0 to 3, and worker 8 owns 32 and 33. When worker 8 has done those,
// it takes from workers 9 to 13, then from 14 to 19, and last from 0 to 7.
#pragma once

#include "runtime/host/Topology.h"

#include <cstdint>
#include <span>

namespace ingot {

class Placement {
public:
  /// Each must fit its bits in the pool's atomic words.
  static constexpr uint32_t MaxUnits = 0xffff;
  static constexpr uint32_t MaxUnitsInRun = 0xff;

  /// A few workers, numbered in a row, whose cores are of one kind and share a cache.
  struct Cluster {
    unsigned begin = 0;
    unsigned end = 0;
    bool isFast = true;
    /// Where its workers are pinned, or empty. It has all of that kind and cache, so the system can
    /// still move a worker out of a rival's way.
    std::vector<unsigned> cpus;
    /// All clusters, in the order in which its workers take from them: itself first.
    std::vector<unsigned> nearest;
  };

  /// Unless there is a worker for each of the `cores`, something else is meant to run there too.
  /// Then none is pinned, and all count as alike.
  Placement(std::vector<Core> cores, unsigned workers);

  unsigned workers() const { return clusterNumbers.size(); }
  std::span<const Cluster> clusters() const { return allClusters; }
  const Cluster &clusterOf(unsigned worker) const { return allClusters[clusterNumbers[worker]]; }
  /// The NUMA nodes that the workers are pinned to.
  std::span<const unsigned> nodes() const { return allNodes; }

  /// A unit is a task, or a few of them if there are very many.
  uint32_t unitsFor(int64_t tasks) const;
  static int64_t firstTaskOf(uint32_t unit, uint32_t units, int64_t tasks) {
    return tasks * unit / units;
  }
  /// Where a worker's own run starts, and that of the worker before it ends.
  uint32_t firstUnitOf(unsigned worker, uint32_t units) const {
    return units * sharesBefore[worker] / sharesBefore.back();
  }
  /// The same, for the bytes that a stage's tasks go through.
  std::pair<size_t, size_t> partOf(unsigned worker, size_t bytes) const {
    const size_t share = bytes / sharesBefore.back();
    return {share * sharesBefore[worker], share * sharesBefore[worker + 1]};
  }
  /// What a worker takes at once of a run that has so many units left. A slow one takes less, so
  /// that the fast ones do not wait for it at the end.
  uint32_t unitsToTake(unsigned worker, uint32_t left) const {
    return clusterOf(worker).isFast ? (left + 1) / 2 : (left + 3) / 4;
  }
  /// Whose run `worker` looks at when it is the `turn`th of a cluster's that it looks at. Each
  /// worker starts at another, and in its own cluster at its own.
  unsigned ownerFor(unsigned worker, const Cluster &cluster, unsigned turn) const {
    return cluster.begin +
           (worker - clusterOf(worker).begin + turn) % (cluster.end - cluster.begin);
  }

private:
  /// Of cores that are alike.
  void addClusters(std::span<const Core> cores, bool pins);

  std::vector<Cluster> allClusters;
  std::vector<unsigned> allNodes;
  /// By worker. The shares have one more at the end, for all of them.
  std::vector<unsigned> clusterNumbers;
  std::vector<uint32_t> sharesBefore = {0};
};

} // namespace ingot
