#pragma once

#include "test/cuda/double/Memory.h"

#include <random>

namespace ingot::ptx {

struct Launch {
  const Kernel *kernel;
  std::array<unsigned, 3> blocks;
  unsigned threads;
  size_t dynamicBytes;
  std::vector<uint64_t> arguments;
};

/// What a launch did. Instructions are counted once for a warp.
struct Work {
  uint64_t instructions = 0;
  /// Those that came after their block's first barrier.
  uint64_t afterBarrier = 0;
  /// That threads loaded from the allocation of the second argument.
  uint64_t weightBytes = 0;
};

/// Runs the blocks in a random order, and between barriers the warps of each too. Fails, naming the
/// instruction, on a fault.
Work run(const Launch &launch, GlobalMemory &memory, std::minstd_rand &random);

} // namespace ingot::ptx
