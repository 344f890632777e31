#pragma once

#include "runtime/engine/Backend.h"
#include "runtime/model/ModelFile.h"

#include <memory>
#include <mutex>
#include <vector>

namespace ingot {

namespace cuda {
class DeviceModel;
} // namespace cuda

/// An exported model whose code is loaded and can run on this machine.
class LoadedModel {
public:
  /// Takes the variant called `variantName` or, if that is empty, the best that can run here.
  /// Whatever can be refused without the code is refused before any is loaded. So is a file that
  /// was not exported for this number of `ranks`.
  explicit LoadedModel(const std::filesystem::path &path, std::string_view variantName = {},
                       uint32_t ranks = 1);

  const ModelFile &file() const { return modelFile; }
  const IngotManifest &manifest() const { return modelFile.manifest(); }
  const Variant &variant() const { return modelFile.variants()[variantIndex]; }

  const std::vector<IngotStage> &stages() const { return stageTable; }
  const IngotKernel &kernel(const IngotStage &stage) const { return stage.kernels[variantIndex]; }
  /// The weights where the code reads them.
  const void *weights() const { return weightBase; }

  /// Unmaps the table of embeddings, which a lookup maps again from the page cache.
  void releaseLookups() const;

  bool isForGpu() const { return gpuImage != nullptr; }
  const void *gpuCode() const { return gpuImage; }
  /// The first call copies the code and the weights to the GPU.
  const cuda::DeviceModel &onGpu() const;

private:
  ModelFile modelFile;
  size_t variantIndex;
  std::unique_ptr<void, int (*)(void *)> library;
  std::vector<IngotStage> stageTable;
  const void *weightBase = nullptr;
  const void *gpuImage = nullptr;
  mutable std::mutex gpuMutex;
  mutable std::shared_ptr<const cuda::DeviceModel> gpuModel;
};

/// Whether the CPU, or the GPU and its driver, have this feature of a variant.
bool machineSupports(const std::string &feature);

/// For the device that the model was exported for. With 0 `threads`, as many as the process may
/// use.
std::unique_ptr<Backend> makeBackend(std::shared_ptr<const LoadedModel> model, unsigned threads);

} // namespace ingot
