#pragma once

#include "runtime/host/Topology.h"

#include <chrono>
#include <span>

namespace ingot {

/// Keeps the thread that makes it on some CPUs, for as long as no other thread wants them.
class Pin {
public:
  /// With no `cpus`, it does nothing.
  explicit Pin(std::span<const unsigned> cpus);

  /// Lets the thread go anywhere if it has lately had to wait for a CPU, and else pins it again.
  /// It is cheap enough to call after each step.
  void review();

private:
  /// The thread's totals, in nanoseconds.
  struct Times {
    uint64_t running = 0;
    uint64_t waiting = 0;
  };

  static Times readTimes();
  void setHeld(bool held);

  CpuMask own{};
  CpuMask anywhere{};
  bool isWanted;
  bool isHeld = false;
  Times lastTimes;
  std::chrono::steady_clock::time_point nextReview;
};

} // namespace ingot
