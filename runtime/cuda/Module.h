#pragma once

#include "runtime/cuda/Driver.h"
#include "runtime/model/LoadedModel.h"

#include <map>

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

  const std::vector<Kernel> &kernelsOf(const IngotStage &stage) const { return kernels.at(&stage); }

private:
  void findKernels(const IngotStage &stage);

  Owned module;
  std::map<const IngotStage *, std::vector<Kernel>> kernels;
};

} // namespace ingot::cuda
