#pragma once

#include "runtime/backend/Profile.h"
#include "runtime/cuda/DeviceModel.h"

#include <map>
#include <optional>

namespace ingot::cuda {

/// Runs an exported model on the GPU. A step of few rows is one launch of a graph.
class CudaBackend final : public Backend {
public:
  /// `device` must live as long as `loaded`.
  CudaBackend(std::shared_ptr<const LoadedModel> loaded, const DeviceModel &device);

  ModelShape shape() const override { return modelShape; }
  /// A GPU commits all of it at once.
  void reserveCache(uint32_t blocks) override;
  void run(const Batch &batch) override;
  std::span<const float> outputIn(size_t port, size_t index, RowBuffer &buffer) override;
  /// Counts as taken what other processes hold, too.
  MemoryUse memoryUse() const override;
  std::optional<uint64_t> roomForCache() const override;

  /// Later calls of `run` wait for every stage and time it, launch included.
  const Profile &startProfile() override { return measured.emplace(model->main().stages); }

private:
  void launchAll() const;
  std::vector<double> timeStages() const;

  std::shared_ptr<const LoadedModel> model;
  ModelShape modelShape;
  const DeviceModel &device;
  Stream stream;
  DeviceMemory arena;
  DeviceMemory cache;
  uint32_t cacheBlocks = 0;
  DeviceBatch step;
  /// By the numbers of rows and of wanted rows.
  std::map<std::pair<uint32_t, uint32_t>, Owned> graphs;
  std::vector<char> storedRow;
  std::optional<Profile> measured;
};

} // namespace ingot::cuda
