#pragma once

#include "runtime/cuda/Driver.h"
#include "runtime/model/LoadedModel.h"

namespace ingot::cuda {

/// The code of a model's variant, loaded by the driver.
class Module {
public:
  struct Kernel {
    IngotLaunch launch;
    Handle function;
  };

  /// Fails with the driver's log, which alone says what it has against the code.
  explicit Module(const LoadedModel &model);

  const std::vector<Kernel> &kernelsOf(size_t stage) const { return kernels[stage]; }

private:
  Owned module;
  std::vector<std::vector<Kernel>> kernels;
};

} // namespace ingot::cuda
