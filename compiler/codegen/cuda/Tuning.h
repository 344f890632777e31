// The choices in the GPU's kernels that only a measurement can settle. Tuning.cpp has their values.
#pragma once

#include <cstdint>

namespace ingot::cuda {

/// When a kernel lets the next one start, which then prefetches until the first has ended.
enum class Release : uint8_t { AtExit, AtStart, AfterWait, AfterLoop };

struct Tuning {
  /// A Release, for GPUs with dependent launch.
  int64_t release;
  /// Of its weights, which a linear of few rows asks the L2 cache for before it waits.
  int64_t prefetchMegabytes;

  /// The warps that share out one panel of a linear of few rows. With about one panel for each
  /// multiprocessor, a block must keep enough loads in flight; with more, blocks fit side by side.
  int64_t narrowWarps;
  int64_t wideWarps;
  /// The steps of which such a warp loads the weights at once.
  int64_t splitSteps;
  /// Such a kernel for one row keeps to so few registers that a multiprocessor holds these warps.
  int64_t residentWarps;

  /// From so many rows on, a linear takes tiles.
  int64_t leastTileRows;
  /// A warp takes one panel and `warpRows` rows, and a block has so many warps each way.
  int64_t warpRows;
  int64_t rowWarps;
  int64_t panelWarps;
  /// The same for a gated pair of matrices, which has twice the sums to hold.
  int64_t gatedWarpRows;
  int64_t gatedRowWarps;
  /// The steps that are copied to shared memory at once, and the buffers for those.
  int64_t tileSteps;
  int64_t tileBuffers;

  /// The most blocks that share out the positions of one row's attention. It is fixed, so that one
  /// graph serves every position. Each block that is used gets at least `spanPositions`.
  int64_t spanBlocks;
  int64_t spanPositions;
  /// The warps of such a block, and the most columns of a head that one of them takes.
  int64_t spanWarps;
  int64_t spanColumns;
  /// The same in a step of many rows.
  int64_t queryColumns;

  /// The most threads for a row of a row stage, and the most values that each takes at once.
  int64_t rowThreads;
  int64_t rowLanes;
};

/// The usual values, with those that INGOT_GPU_TUNING lists for the hardware check to try, as in
/// `span_blocks=8,row_lanes=4`. Fails on a value that the kernels are not written for.
const Tuning &tuning();

} // namespace ingot::cuda
