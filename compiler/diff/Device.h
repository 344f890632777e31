#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/device/RunnableModel.h"
#include "runtime/support/Error.h"

namespace ingot::diff {

/// The driver's report that a kernel failed on the GPU.
struct KernelFault : Error {
  using Error::Error;
};

/// Runs an export's stages one at a time, on the CPU or the GPU that it is for.
class Device {
public:
  class Memory {
  public:
    virtual ~Memory() = default;
    virtual size_t size() const = 0;
    /// Valid until the next call.
    virtual const char *read(uint64_t offset, uint64_t size) = 0;
  };

  virtual ~Device() = default;
  /// `purpose` names the memory if it cannot be had.
  virtual std::unique_ptr<Memory> allocate(size_t size, uint8_t filler,
                                           std::string_view purpose) = 0;
  /// `states` is null for a model that has none.
  virtual void run(size_t stage, const Batch &step, Memory &arena, Memory &cache,
                   Memory *states) = 0;
};

std::unique_ptr<Device> openDevice(const RunnableModel &model, const LoadedEntry &loaded,
                                   unsigned threads);

} // namespace ingot::diff
