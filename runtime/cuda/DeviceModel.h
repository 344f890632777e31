#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/cuda/Module.h"
#include "runtime/cuda/Stream.h"

namespace ingot::cuda {

/// A batch on the GPU, as IngotGpuRow describes it.
class DeviceBatch {
public:
  /// Returns whether its address has changed. Wait for the stream before the next call, and before
  /// this object ends.
  bool write(const Batch &batch, const Stream &stream);

  /// Of a pool's rows. It depends only on the address of `memory` and the number of rows.
  Address addressOf(size_t pool) const {
    return memory.address() + pool * rows * sizeof(IngotGpuRow);
  }

  DeviceMemory memory;
  uint32_t rows = 0;
  uint32_t wantedRows = 0;

private:
  std::vector<int32_t> words;
};

/// A model's kernels and weights on the GPU, which all its engines share.
class DeviceModel {
public:
  DeviceModel(const LoadedModel &model, std::shared_ptr<const Module> module);

  void launch(size_t stage, const DeviceBatch &batch, const DeviceMemory &arena,
              const DeviceMemory &cache, const Stream &stream) const;

private:
  const Driver &driver = Driver::get();
  const std::vector<IngotStage> &stages;
  std::shared_ptr<const Module> module;
  DeviceMemory weights;
};

} // namespace ingot::cuda
