#include "runtime/cuda/Module.h"

#include "runtime/cuda/OldKernels.h"
#include "runtime/support/Bytes.h"
#include "runtime/support/Error.h"

#include <array>
#include <bit>

namespace ingot::cuda {

Module::Module(const LoadedModel &model) {
  const Driver &driver = Driver::get();
  std::array<char, 4096> log{};
  std::array options = {ErrorLog, ErrorLogBytes};
  // The driver takes a number in the place of a pointer.
  std::array<void *, 2> values = {log.data(), std::bit_cast<void *>(log.size() - 1)};
  // Exports that state their invariant rows came after the fault.
  const bool isOld = model.file().main().header.invariant_rows == 0;
  const std::optional<std::string> mended =
      isOld ? withByteStoresMended(model.ptx()) : std::nullopt;
  Handle loaded = nullptr;
  try {
    driver.cuModuleLoadDataEx(&loaded, mended ? mended->c_str() : model.gpuCode(), options.size(),
                              options.data(), values.data());
    module = own(loaded, driver.cuModuleUnload);
    for (const LoadedEntry &entry : model.allEntries())
      for (const IngotStage &stage : entry.stages)
        findKernels(stage);
  } catch (const Error &error) {
    // Leaving the context can fail after the module has loaded.
    if (loaded && !module)
      release(driver.cuModuleUnload, loaded);
    fail("the ", model.variant().name, " code of ", model.file().name(), " does not load on ",
         driver.describe(), ": ", error.what(), log.front() == '\0' ? "" : "; its log says:\n",
         log.data());
  }
}

void Module::findKernels(const IngotStage &stage) {
  const Driver &driver = Driver::get();
  std::vector<Kernel> &own = kernels[&stage];
  for (const IngotLaunch *launch : std::span(stage.launches, stage.launch_count)) {
    Kernel &kernel = own.emplace_back(Kernel{readSized<IngotLaunch>(launch)});
    driver.cuModuleGetFunction(&kernel.function, module.get(), kernel.launch.kernel);
    if (kernel.launch.shared_bytes != 0)
      driver.cuFuncSetAttribute(kernel.function, MostDynamicSharedBytes,
                                static_cast<int>(kernel.launch.shared_bytes));
  }
}

} // namespace ingot::cuda
