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
                         uint32_t ranks = 1, Digests digests = Digests::Check,
                         bool wantsHostExperts = false);

  /// Why it runs more slowly than this machine allows; empty if it does not.
  const std::string &notice() const { return slowness; }

  /// Of a model on a GPU: what stays in the memory of the host.
  uint64_t hostExpertBytes() const { return bytesOnHost; }
  /// The first call copies the weights to the GPU, and has the driver compile any PTX.
  const cuda::DeviceModel &onGpu() const;

private:
  void loadCubin();
  void placeExperts(bool wantsHost);
  void addNotice(const std::string &text) { slowness += (slowness.empty() ? "" : "\n") + text; }

  std::string slowness;
  uint64_t bytesOnHost = 0;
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
