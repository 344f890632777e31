#pragma once

#include "runtime/cuda/DriverApi.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace ingot::cuda {

/// The driver, and the first GPU that it shows. Each call runs in that GPU's primary context,
/// leaves the caller's own context as it was, and fails unless it succeeds.
class Driver {
public:
  template <typename... Parameters>
  struct Call {
    void operator()(Parameters... arguments) const { driver->check(name, attempt(arguments...)); }

    Status attempt(Parameters... arguments) const {
      driver->enter();
      const Status status = function(arguments...);
      driver->leave();
      return status;
    }

    const Driver *driver;
    const char *name;
    Status (*function)(Parameters...);
  };

  /// Fails if there is no driver or no GPU.
  static const Driver &get();
  struct Gpu {
    std::string description;
    /// The NN of sm_NN.
    int capability;
  };
  /// The one that `get` would use, if there is one. This takes none of its memory.
  static std::optional<Gpu> findGpu();

  /// Whether the GPU and the driver have this feature of a variant.
  bool supports(std::string_view feature) const;
  /// Such as "NVIDIA H100 (sm_90, CUDA 12.4)".
  std::string describe() const;
  struct Memory {
    uint64_t free;
    uint64_t total;
  };
  /// An integrated GPU's is the host's.
  Memory memory() const;
  void check(const char *call, Status status) const;

#define INGOT_DECLARE(name, ...) Call<__VA_ARGS__> name{};
  INGOT_CUDA_CALLS(INGOT_DECLARE)       // NOLINT(readability-identifier-naming): NVIDIA names them.
  INGOT_LATER_CUDA_CALLS(INGOT_DECLARE) // NOLINT(readability-identifier-naming)
#undef INGOT_DECLARE

private:
  explicit Driver(bool opensContext);
  void enter() const;
  void leave() const;

  Handle context = nullptr;
  std::string gpuName;
  int capability = 0;
  int version = 0;
  int integrated = 0;
};

/// Releases something of the driver's. That can fail only after a fault which has been reported.
template <typename Resource>
void release(const Driver::Call<Resource> &call, Resource resource) noexcept try {
  call(resource);
} catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
}

using Owned = std::shared_ptr<void>;

inline Owned own(Handle handle, const Driver::Call<Handle> &destroy) {
  return {handle, [&destroy](Handle owned) { release(destroy, owned); }};
}

} // namespace ingot::cuda
