// The GPUs that a model is exported for, and the code that it carries for each.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ingot::cuda {

/// Compute capability 8.0, the first with bf16 on its tensor cores.
constexpr int OldestGpu = 80;

struct GpuTargets {
  /// Those that get a cubin, as the NN of sm_NN, newest first.
  std::vector<int> capabilities = {120, 90, 89, 80};
  /// If so, one that ptxas does not know is an error, and otherwise it is left out.
  bool areNamed = false;
};

/// Takes `ptx` and each `sm_NN` out of the names given to `--target`. What is left names the host.
GpuTargets takeGpuTargets(std::vector<std::string> &names);

/// One variant of a model's code.
struct GpuCode {
  std::string name;
  /// As the manifest lists them.
  std::vector<std::string> features;
  std::string image;
};

/// Best first: a cubin for each target if ptxas is installed, and then the PTX itself.
std::vector<GpuCode> assemble(const std::string &ptx, const GpuTargets &targets,
                              const std::function<void(std::string_view)> &notify);

} // namespace ingot::cuda
