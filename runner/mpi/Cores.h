#pragma once

#include <cstdint>

namespace ingot::runner {

/// How mpirun has bound the ranks on this machine. It counts CPUs as Linux numbers them.
struct Cores {
  /// Every rank must call it.
  static Cores survey();

  int own = 0;
  /// The ranks that may run on any of this one's, itself included.
  uint32_t sharers = 0;
  int ofAllRanks = 0;
  /// Those of the process that started this rank.
  int ofLauncher = 0;
};

} // namespace ingot::runner
