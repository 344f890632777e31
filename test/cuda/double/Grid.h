#pragma once

#include "test/cuda/double/Memory.h"

#include <random>

namespace ingot::ptx {

struct Launch {
  const Kernel *kernel;
  std::array<unsigned, 3> blocks;
  unsigned threads;
  std::vector<uint64_t> arguments;
};

/// Runs the blocks in a random order, and between barriers the warps of each too. Fails, naming the
/// instruction, on a fault.
void run(const Launch &launch, GlobalMemory &memory, std::minstd_rand &random);

} // namespace ingot::ptx
