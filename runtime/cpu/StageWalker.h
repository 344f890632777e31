// Runs a list of stages on persistent threads, of which the caller is one.
//
// A stage's tasks are cut into units, and each thread owns a contiguous run of them. It takes its
// run from the front, a part of what is left at a time; a thread with nothing left takes from the
// back of the others' runs, the nearest first (Placement.h). A stage ends when its units are done,
// whoever did them, so a thread that the system has put aside delays nobody unless it holds a task.
// The thread that ends a stage runs the stages of at most one task that follow, then opens the next
// one to all. On an efficiency core it leaves those to a fast one.
//
// Several callers may share the threads. One runs at a time, and gives way between two stages.
#pragma once

#include "runtime/cpu/Placement.h"
#include "runtime/cpu/Readahead.h"
#include "runtime/cpu/Turns.h"
#include "runtime/host/LazyMemory.h"
#include "runtime/include/ingot_abi.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <span>
#include <thread>
#include <vector>

namespace ingot {

class StageWalker {
public:
  struct Stage {
    IngotKernel kernel;
    const int64_t *arguments;
    /// Which of the steps it is given.
    uint32_t pool = 0;
    /// If it is set, one thread calls it just before the stage. It must not throw.
    const std::function<void(const IngotStep &)> *onStart = nullptr;
    /// Only the tasks between these are run.
    int64_t firstTask = 0;
    int64_t endTask = INT64_MAX;
    /// Those of the next stage that has any, which threads fetch when this one has no more for
    /// them.
    std::span<const char> nextWeights;
  };

  StageWalker(unsigned threads, size_t scratchBytes);
  StageWalker(Placement given, size_t scratchBytes);
  ~StageWalker();

  unsigned threads() const { return placement.workers(); }
  std::span<const unsigned> nodes() const { return placement.nodes(); }

  /// Gives each thread at least so much scratch memory.
  void reserveScratch(size_t bytes);
  /// A caller that holds this keeps the threads from one run to the next, until its time is up.
  Turns &turns() { return callers; }

  /// Returns when all of `stages` are done. If `seconds` is not empty, it gets the time of each.
  void run(std::span<const IngotStep> steps, std::span<const Stage> stages,
           std::span<double> seconds = {});
  /// Calls `task`, which must not throw, with each number below `count`, as one stage.
  void forEach(uint32_t count, const std::function<void(size_t)> &task);

private:
  /// Two lines, since prefetchers fetch them in pairs.
  static constexpr size_t Apart = 128;

  /// Names an open stage: a serial number that never repeats, and its number of units.
  class Ticket;

  /// What has been taken of one thread's run: the stage's serial, then the units gone from the
  /// front and from the back. An older serial means none, so opening a stage need not reset it.
  struct alignas(Apart) Claims {
    std::atomic<uint64_t> word = 0;
  };

  /// Of the runs of one cluster. With a count of its own, only one thread of each cluster touches
  /// the count that all share.
  struct alignas(Apart) Progress {
    std::atomic<uint32_t> unitsDone = 0;
    /// The serial of a stage of which nothing is left to take here.
    std::atomic<uint64_t> emptied = 0;
  };

  void serve(unsigned self);
  void stop();
  void workOn(Ticket ticket, unsigned self);
  uint32_t drain(Ticket ticket, unsigned owner, unsigned self);
  /// Whether these units, of this cluster's runs, end the stage.
  bool report(Ticket ticket, unsigned cluster, uint32_t done);
  void advance(const Stage *next, unsigned self);
  void publish(uint32_t units);
  Ticket awaitChange(Ticket seen, unsigned self, Readahead &readahead);
  void recordTime(const Stage *stage);
  void *scratchOf(unsigned self) const { return scratch.data() + self * scratchStride; }

  // Written by the thread that opens a stage. The plain fields may be read only while holding a
  // unit of it, which keeps it open.
  alignas(Apart) std::atomic<uint64_t> openTicket = 0;
  const Stage *openStage = nullptr;
  int64_t openTasks = 0;
  /// The open stage's `nextWeights`. They are only fetched, so a stale pair does no harm.
  std::atomic<const char *> nextWeights = nullptr;
  std::atomic<size_t> nextWeightBytes = 0;
  /// A futex, odd while a thread may be asleep on it.
  std::atomic<uint32_t> alarm = 0;

  /// Of the clusters that are done.
  alignas(Apart) std::atomic<uint32_t> unitsDone = 0;
  std::chrono::steady_clock::time_point lastTime;
  /// The first stage that the caller has yet to run, when it has the threads again.
  const Stage *resumeAt = nullptr;

  // Constant during a run.
  alignas(Apart) std::span<const IngotStep> steps;
  std::span<const Stage> stages;
  std::span<double> seconds;
  std::atomic<bool> stopping = false;
  Placement placement;
  Turns callers;
  size_t scratchStride = 0;
  LazyMemory scratch;
  std::vector<Claims> claims;
  std::vector<Progress> progress;
  std::vector<std::thread> workers;
};

} // namespace ingot
