#pragma once

#include "runtime/cuda/DeviceBatch.h"
#include "runtime/cuda/Module.h"

namespace ingot::cuda {

/// The memory of one engine, for one entry.
struct StepMemory {
  const DeviceBatch &batch;
  Address arena;
  Address cache;
  Address states;
};

/// A model's kernels and weights on the GPU, which all its engines share.
class DeviceModel {
public:
  DeviceModel(const LoadedModel &model, std::shared_ptr<const Module> module, bool hasHostExperts);

  /// Queues the stages from `first` up to `end`.
  void launch(const LoadedEntry &entry, size_t first, size_t end, const StepMemory &memory,
              const Stream &stream) const;
  /// The IngotGpuMaximums that a step leaves for each row of its logits; 0 if it leaves none.
  uint32_t maximaPerRow(const LoadedEntry &entry) const;

private:
  struct Weights {
    Weights(const Entry &entry, bool hasHostExperts);

    DeviceMemory onDevice;
    PinnedMemory onHost;
    /// Where the weights would start, for a kernel that reads an expert, and one that reads others.
    Address experts;
    Address others;
  };

  const Driver &driver = Driver::get();
  std::shared_ptr<const Module> module;
  bool overlapsKernels;
  /// By their offset in the file.
  std::map<uint64_t, Weights> weights;
};

} // namespace ingot::cuda
