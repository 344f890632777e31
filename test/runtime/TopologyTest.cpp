// What the pool decides for machines that are only described.
#include "runtime/cpu/Pin.h"
#include "runtime/cpu/Placement.h"
#include "runtime/host/LazyMemory.h"
#include "runtime/host/Numa.h"

#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>
#include <hwloc.h>
#include <thread>

using namespace ingot;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

namespace {

struct Kind {
  const char *cpus;
  std::string rating;
  std::string value;
};

std::vector<Core> described(const char *shape, std::vector<Kind> kinds = {}) {
  hwloc_topology_t topology = nullptr;
  hwloc_topology_init(&topology);
  EXPECT_EQ(hwloc_topology_set_synthetic(topology, shape), 0);
  hwloc_topology_load(topology);
  for (Kind &kind : kinds) {
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(cpus, kind.cpus);
    hwloc_info_s info{kind.rating.data(), kind.value.data()};
    hwloc_cpukinds_register(topology, cpus, -1, 1, &info, 0);
    hwloc_bitmap_free(cpus);
  }
  std::vector<Core> cores = coresOf(topology);
  hwloc_topology_destroy(topology);
  return cores;
}

std::vector<unsigned> sizesOf(const Placement &placement) {
  std::vector<unsigned> sizes;
  for (const Placement::Cluster &cluster : placement.clusters())
    sizes.push_back(cluster.end - cluster.begin);
  return sizes;
}

constexpr const char *TwoSockets = "pack:2 [numa] l3:2 l2:4 core:1 pu:2";

TEST(Placement, PinsToCachesAndTakesFromTheOwnNodeFirst) {
  const Placement placement(described(TwoSockets), 16);
  EXPECT_THAT(sizesOf(placement), ElementsAre(4, 4, 4, 4));
  EXPECT_THAT(placement.clusterOf(5).cpus, UnorderedElementsAre(8, 9, 10, 11, 12, 13, 14, 15));
  EXPECT_THAT(placement.clusterOf(5).nearest, ElementsAre(1, 0, 2, 3));
  EXPECT_THAT(placement.clusterOf(15).nearest, ElementsAre(3, 2, 0, 1));
  EXPECT_THAT(placement.nodes(), ElementsAre(0, 1));
  EXPECT_EQ(placement.ownerFor(5, placement.clusterOf(5), 0), 5U);
}

TEST(Placement, PinsNothingOnCoresThatAreSharedOrAlike) {
  for (const Placement &placement :
       {Placement(described(TwoSockets), 12), Placement(described(TwoSockets), 32),
        Placement(described("pack:1 l3:1 l2:20 core:1 pu:1"), 20),
        Placement(described("pack:1 l2:20 core:1 pu:1"), 20), Placement(described("pu:20"), 20)}) {
    EXPECT_THAT(placement.nodes(), IsEmpty());
    for (const Placement::Cluster &cluster : placement.clusters()) {
      EXPECT_THAT(cluster.cpus, IsEmpty());
      EXPECT_LE(cluster.end - cluster.begin, 8U);
    }
  }
}

TEST(Placement, GivesEfficiencyCoresLess) {
  const Placement placement(
      described("pack:1 l3:1 core:20 pu:1", {{"0-5", "FrequencyMaxMHz", "5500"},
                                             {"6-7", "FrequencyMaxMHz", "5600"},
                                             {"8-19", "FrequencyMaxMHz", "4300"}}),
      20);
  EXPECT_THAT(sizesOf(placement), ElementsAre(8, 6, 6));
  EXPECT_THAT(placement.clusterOf(8).nearest, ElementsAre(1, 2, 0));
  EXPECT_EQ(placement.firstUnitOf(1, 56), 4U);
  EXPECT_EQ(placement.firstUnitOf(9, 56), 34U);
  EXPECT_LT(placement.unitsToTake(8, 8), placement.unitsToTake(0, 8));
}

TEST(Placement, PutsTheCallerOnAFastCore) {
  std::vector<Core> cores =
      described("pack:1 l3:1 core:8 pu:1",
                {{"0-3", "LinuxCapacity", "414"}, {"4-7", "LinuxCapacity", "1024"}});
  const Placement all(cores, 8);
  EXPECT_THAT(all.clusterOf(0).cpus, UnorderedElementsAre(4, 5, 6, 7));
  EXPECT_FALSE(all.clusterOf(4).isFast);
  cores.resize(4);
  EXPECT_TRUE(Placement(cores, 4).clusterOf(0).isFast);
}

TEST(Placement, NoRunOutgrowsItsBits) {
  for (const unsigned workers : {2, 3, 20, 257, 1024}) {
    std::vector<Core> cores(workers);
    for (unsigned core = 0; core < workers; core += 3)
      cores[core].isFast = false;
    const Placement placement(cores, workers);
    const uint32_t units = placement.unitsFor(INT32_MAX);
    EXPECT_EQ(placement.firstUnitOf(workers, units), units);
    for (unsigned worker = 0; worker < workers; ++worker)
      ASSERT_LE(placement.firstUnitOf(worker + 1, units) - placement.firstUnitOf(worker, units),
                Placement::MaxUnitsInRun);
  }
}

TEST(Pin, LetsGoBesideARival) {
  const std::vector<Core> cores = allowedCores();
  if (cores.size() < 2 || !std::filesystem::exists("/proc/thread-self/schedstat"))
    GTEST_SKIP() << "needs two cores, and the scheduler's statistics";
  std::atomic<bool> isOver = false;
  std::thread rival([&] {
    const Pin pin(std::span(cores.front().cpus).first(1));
    while (!isOver) {
    }
  });
  std::thread([&] {
    Pin pin(std::span(cores.front().cpus).first(1));
    EXPECT_EQ(allowedCores().size(), 1U);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (allowedCores().size() == 1 && std::chrono::steady_clock::now() < deadline)
      pin.review();
    EXPECT_EQ(allowedCores().size(), cores.size());
  }).join();
  isOver = true;
  rival.join();
}

TEST(Numa, MovesOnlyMappedBlocksThatLieElsewhere) {
  constexpr size_t Block = size_t{2} << 20;
  const LazyMemory memory(8 * Block, 0, "a test");
  std::fill_n(memory.data(), 4 * Block, 7);
  // No machine has these nodes, so the system declines.
  constexpr unsigned Absent = 1000;
  const size_t mapped = interleave(memory.bytes(), std::array{Absent});
  if (mapped == 0 || allowedCores().back().node != 0)
    GTEST_SKIP() << "needs move_pages, and only one node";
  EXPECT_EQ(mapped, 4U);
  EXPECT_EQ(interleave(memory.bytes(), std::array{0U, Absent}), 2U);
  EXPECT_EQ(memory.data()[3 * Block], 7);
}

} // namespace
