#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/cuda/Stream.h"

namespace ingot::cuda {

/// A batch on the GPU: the IngotGpuRows of each pool, the IngotGpuDetails, and the block tables.
class DeviceBatch {
public:
  /// All that the grids of a step depend on. Each has the number among all rows, and among the
  /// wanted ones.
  struct Sizes {
    std::array<uint32_t, 2> rows;
    std::array<uint32_t, 2> runs;

    auto operator<=>(const Sizes &) const = default;
  };

  /// Returns whether its address has changed. For this and the next, wait for the stream before the
  /// next call, and before this object ends.
  bool write(const Batch &batch, const Stream &stream);
  void writeInputs(const Batch &batch, const Entry &entry, const DeviceMemory &arena,
                   const Stream &stream);

  /// These depend only on the address of the memory and the number of rows.
  Address rowsOf(size_t pool) const {
    return memory.address() + pool * sizes.rows[0] * sizeof(IngotGpuRow);
  }
  Address details() const { return rowsOf(pools); }

  Sizes sizes{};

private:
  void describe(const Batch &batch, std::span<IngotGpuDetails> details);

  DeviceMemory memory;
  PinnedMemory copy;
  PinnedMemory inputs;
  size_t pools = 0;
};

} // namespace ingot::cuda
