#pragma once

#include "runtime/backend/Profile.h"
#include "runtime/cuda/DeviceModel.h"
#include "runtime/cuda/Download.h"

#include <map>
#include <optional>

namespace ingot::cuda {

/// Runs an entry of an exported model on the GPU. A step of few rows is one launch of a graph.
class CudaBackend final : public Backend {
public:
  /// `entry` and `device` must live as long as `loaded`.
  CudaBackend(std::shared_ptr<const LoadedModel> loaded, const LoadedEntry &entry,
              const DeviceModel &device);

  ModelShape shape() const override { return modelShape; }
  size_t invariantRows() const override { return entry.entry.header.invariant_rows; }
  std::unique_ptr<Backend> openEntry(std::string_view name) override;
  /// A GPU commits all of it at once.
  void reserveCache(uint32_t blocks) override;
  void reserveStates(uint32_t slots) override;
  void run(const Batch &batch) override;
  std::span<const float> outputIn(size_t port, size_t index, RowBuffer &buffer) override;
  std::optional<int32_t> likeliest(size_t index) override;
  /// Counts as taken what other processes hold, too.
  MemoryUse memoryUse() const override;
  std::optional<uint64_t> roomForCache() const override;

  /// Later calls of `run` wait for every stage and time it, launch included.
  const Profile &startProfile() override { return measured.emplace(entry.stages); }

private:
  void launch(size_t first, size_t end) const;
  void launchAll();
  std::vector<double> timeStages() const;
  /// What the other entries will take, once they are opened.
  uint64_t otherArenaBytes() const;

  std::shared_ptr<const LoadedModel> model;
  const LoadedEntry &entry;
  ModelShape modelShape;
  const DeviceModel &device;
  Stream stream;
  DeviceMemory arena;
  struct Cache {
    DeviceMemory memory;
    uint32_t blocks = 0;
  };
  std::shared_ptr<Cache> cache = std::make_shared<Cache>();
  DeviceMemory states;
  uint32_t stateSlots = 0;
  DeviceBatch step;
  std::map<DeviceBatch::Sizes, Owned> graphs;
  std::vector<Download> outputs;
  uint32_t maximaPerRow;
  Download maxima;
  std::optional<Profile> measured;
};

} // namespace ingot::cuda
