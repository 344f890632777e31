// Matches a model with this machine's CPU or GPU.
#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/model/LoadedModel.h"

#include <mutex>

namespace ingot {

namespace cuda {
class DeviceModel;
class Module;
} // namespace cuda

/// An exported model, loaded in a variant that this machine can run.
class RunnableModel final : public LoadedModel {
public:
  /// Takes the variant called `variantName` or, if that is empty, the best that can run here.
  /// Refuses a file that was not exported for this number of `ranks`.
  explicit RunnableModel(const std::filesystem::path &path, std::string_view variantName = {},
                         uint32_t ranks = 1, Digests digests = Digests::Check);

  /// Why the variant that was taken is slower than this machine allows; empty if it is not.
  const std::string &notice() const { return slowness; }

  /// The first call copies the weights to the GPU, and has the driver compile any PTX.
  const cuda::DeviceModel &onGpu() const;

private:
  void loadCubin();

  std::string slowness;
  mutable std::mutex gpuMutex;
  std::shared_ptr<const cuda::Module> cubin;
  mutable std::shared_ptr<const cuda::DeviceModel> gpuModel;
};

/// Whether the CPU, or the GPU and its driver, have this feature of a variant.
bool machineSupports(const std::string &feature);

/// For the device that the model was exported for. With 0 `threads`, as many as the process may
/// use.
std::unique_ptr<Backend> makeBackend(const std::shared_ptr<const RunnableModel> &model,
                                     unsigned threads);

} // namespace ingot
