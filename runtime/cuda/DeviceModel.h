#pragma once

#include "runtime/cuda/Stream.h"
#include "runtime/engine/Backend.h"
#include "runtime/model/LoadedModel.h"

namespace ingot::cuda {

/// A batch on the GPU, as IngotGpuRow describes it.
class DeviceBatch {
public:
  /// Returns whether its address has changed.
  bool write(const Batch &batch, const Stream &stream);

  DeviceMemory memory;
  uint32_t rows = 0;
  uint32_t wantedRows = 0;
};

/// A model's kernels and weights on the GPU, which all its engines share.
class DeviceModel {
public:
  explicit DeviceModel(const LoadedModel &model);

  void launch(size_t stage, const DeviceBatch &batch, const DeviceMemory &arena,
              const DeviceMemory &cache, const Stream &stream) const;

private:
  struct Kernel {
    IngotLaunch launch;
    Handle function;
  };
  struct Stage {
    std::span<const int64_t> arguments;
    std::vector<Kernel> kernels;
  };

  const Driver &driver = Driver::get();
  DeviceMemory weights;
  Owned module;
  std::vector<Stage> stages;
};

} // namespace ingot::cuda
