// The choices in the GPU's kernels that only a measurement can settle.
#pragma once

#include <cstdint>

namespace ingot::cuda {

struct Tuning {
  /// The most blocks of a matmul that each compute its input again, to save a launch. Every linear
  /// of a layer has fewer, even in a model of 70B weights; the head of one has more.
  int64_t joinedBlocks = 1024;
  /// With about one panel for each multiprocessor, one block must keep enough loads in flight.
  int64_t largeBlockThreads = 512;
  /// With more, or with the registers that more rows need, smaller blocks fit side by side.
  int64_t smallBlockThreads = 256;
  int64_t leastTensorRows = 17;
  /// The most blocks that share out the spans of one row's attention. It is fixed, so that one
  /// graph serves every position; a block with no span ends at once.
  int64_t spanBlocks = 16;
  /// The most threads for a row of a row stage.
  int64_t rowThreads = 512;
};

/// The above, unless INGOT_GPU_TUNING has one other value, such as `span_blocks=8`, for the
/// hardware check to try. Fails on a value that has not been proved on the double.
const Tuning &tuning();

} // namespace ingot::cuda
