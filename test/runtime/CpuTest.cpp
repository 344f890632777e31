#include "runtime/cpu/StageWalker.h"
#include "runtime/host/ThreadCount.h"
#include "runtime/support/Error.h"
#include "test/runtime/FakeModel.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <sched.h>
#include <sys/mman.h>

using namespace ingot;

namespace {

/// Stages whose tasks count their runs in plain memory, so that a sanitizer sees any race. A task
/// also reads a count of the stage before, which must be final by then.
class Walk {
public:
  explicit Walk(const std::vector<int64_t> &taskCounts) {
    for (const int64_t count : taskCounts)
      runs.emplace_back(count, 0);
    for (size_t stage = 0; stage < runs.size(); ++stage)
      arguments.push_back(static_cast<int64_t>(stage));
    for (const int64_t &argument : arguments)
      stages.push_back({{countTasks, runTasks}, &argument});
  }

  void run(StageWalker &walker, std::span<double> seconds = {}) {
    ++rounds;
    counted = 0;
    const IngotStep step{.arena = this};
    walker.run({&step, 1}, stages, seconds);
    for (const std::vector<int> &stage : runs)
      ASSERT_EQ(std::ranges::count(stage, rounds), std::ssize(stage));
    ASSERT_EQ(faults, 0);
  }

  size_t openTasks() const { return runs[counted - 1].size(); }

  std::function<void(int64_t begin, int64_t end)> onCall;

private:
  static int64_t countTasks(const IngotStep *step) {
    auto &walk = *static_cast<Walk *>(step->arena);
    return std::ssize(walk.runs[walk.counted++]);
  }

  static void runTasks(const IngotStep *step, const int64_t *stage, int64_t begin, int64_t end,
                       void *scratch) {
    auto &walk = *static_cast<Walk *>(step->arena);
    auto &mark = *static_cast<volatile int64_t *>(scratch);
    mark = begin;
    if (walk.onCall)
      walk.onCall(begin, end);
    bool right = begin < end && reinterpret_cast<uintptr_t>(scratch) % INGOT_ALIGNMENT == 0;
    for (int64_t task = begin; task < end; ++task) {
      ++walk.runs[*stage].at(task);
      if (*stage > 0 && !walk.runs[*stage - 1].empty()) {
        const std::vector<int> &before = walk.runs[*stage - 1];
        right &= before[before.size() - 1 - task % before.size()] == walk.rounds;
      }
    }
    if (!right || mark != begin)
      ++walk.faults;
  }

  std::vector<std::vector<int>> runs;
  std::vector<int64_t> arguments;
  std::vector<StageWalker::Stage> stages;
  int rounds = 0;
  size_t counted = 0;
  std::atomic<int> faults = 0;
};

TEST(StageWalker, RunsEachTaskOnceAndInOrder) {
  std::mt19937 random(1);
  std::vector<int64_t> counts = {70001};
  for (int stage = 0; stage < 150; ++stage)
    counts.push_back(std::array{0, 1, 1, 2, 3, 7, 63, 64, 65, 600}[random() % 10]);
  for (const unsigned threads : {1, 2, 3, 64, 300}) {
    StageWalker walker(threads, 8);
    Walk walk(counts);
    walk.onCall = [](int64_t begin, int64_t) {
      if (begin == 1)
        std::this_thread::yield();
    };
    for (int round = 0; round < (threads < 64 ? 20 : 2); ++round)
      ASSERT_NO_FATAL_FAILURE(walk.run(walker)) << threads << " threads";
  }
}

TEST(StageWalker, EfficiencyCoresLeaveSerialStagesToFastOnes) {
  // The caller has the one fast core. The others lie in several caches and nodes.
  std::vector<Core> cores(1);
  for (unsigned core = 1; core < 7; ++core)
    cores.push_back({.cache = core / 2, .node = core / 4, .isFast = false});
  StageWalker walker(Placement(cores, cores.size()), 8);
  Walk walk({2, 1, 1, 40, 1, 0, 5, 1});
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> sharedByOthers = 0;
  walk.onCall = [&](int64_t, int64_t) {
    const bool isCaller = std::this_thread::get_id() == caller;
    EXPECT_TRUE(isCaller || walk.openTasks() > 1);
    // The others are slow, so they end the stages that they join.
    std::this_thread::sleep_for(std::chrono::microseconds(isCaller ? 100 : 2000));
    sharedByOthers += isCaller ? 0 : 1;
  };
  while (sharedByOthers < 50)
    ASSERT_NO_FATAL_FAILURE(walk.run(walker));
}

TEST(StageWalker, OthersTakeOverTheRunOfASlowThread) {
  StageWalker walker(2, 8);
  Walk walk({100});
  std::atomic<int64_t> done = 0;
  // Task 0 ends only after all that was not taken with it, the rest of its own run included.
  walk.onCall = [&](int64_t begin, int64_t end) {
    done += end - begin;
    while (begin == 0 && done != 100)
      std::this_thread::yield();
  };
  walk.run(walker);
}

TEST(StageWalker, WakesThreadsThatFellAsleep) {
  StageWalker walker(2, 8);
  Walk walk({2, 2});
  std::atomic<int> arrived = 0;
  const std::thread::id caller = std::this_thread::get_id();
  walk.onCall = [&](int64_t, int64_t) {
    const int pair = (++arrived + 1) / 2 * 2;
    while (arrived < pair)
      std::this_thread::yield();
    if (std::this_thread::get_id() != caller)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
  };
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::array<double, 2> seconds{};
    walk.run(walker, seconds);
    EXPECT_GE(std::min(seconds[0], seconds[1]), 0.005);
  }
}

TEST(StageWalker, RefusesAbsurdThreadCounts) { EXPECT_THROW(StageWalker(1025, 0), Error); }

TEST(Readahead, StopsAtTheEndOrALimitAndStartsAgainElsewhere) {
  const std::vector<char> weights(size_t{8} << 20);
  Readahead readahead;
  const auto bursts = [&](size_t start, size_t bytes) {
    int count = 0;
    while (readahead.fetchSome(weights.data() + start, bytes))
      ++count;
    return count;
  };
  const int few = bursts(0, 4096);
  EXPECT_GT(few, 1);
  EXPECT_EQ(bursts(0, 4096), 0);
  EXPECT_EQ(bursts(64, 8192), 2 * few);
  EXPECT_EQ(bursts(0, size_t{4} << 20), bursts(64, size_t{2} << 20));
}

TEST(LazyMemory, CommitsOnlyWhatIsTouched) {
  constexpr size_t Size = size_t{1} << 30;
  const LazyMemory memory(Size, Size, "a test");
  memory.data()[Size / 2] = 1;
  const size_t page = getpagesize();
  std::vector<unsigned char> resident(Size / page);
  ASSERT_EQ(mincore(memory.data(), Size, resident.data()), 0);
  const size_t committed = std::ranges::count(resident, 1) * page;
  EXPECT_GT(committed, 0U);
  EXPECT_LE(committed, size_t{2} << 20);
}

TEST(ThreadCount, FollowsAffinity) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(defaultThreadCount(), 1U);
  }).join();
}

TEST(ThreadCount, FindsTheTightestQuotaOfCgroup2) {
  const fake::Folder root;
  root.write("proc/self/cgroup", "0::/a/b\n");
  root.write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroupCpuQuota(root.path), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/a/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroupCpuQuota(root.path), 2.5);
}

TEST(ThreadCount, FindsAContainersQuotaOfCgroup1) {
  const fake::Folder root;
  root.write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/1f\n0::/\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroupCpuQuota(root.path), std::nullopt);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n");
  EXPECT_EQ(cgroupCpuQuota(root.path), 3.0);
}

} // namespace
