#include "runtime/cuda/Driver.h"

#include "runtime/host/HostMemory.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/Failures.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <dlfcn.h>
#include <optional>

namespace ingot::cuda {
namespace {

std::optional<int> numberAfter(std::string_view prefix, std::string_view feature) {
  int number = 0;
  if (!feature.starts_with(prefix) ||
      std::from_chars(feature.begin() + prefix.size(), feature.end(), number).ptr != feature.end())
    return std::nullopt;
  return number;
}

/// Jetson's Orin and Thor; CUDA 13 renumbered the latter.
bool isTegra(int capability) { return capability == 87 || capability == 101 || capability == 110; }

} // namespace

const Driver &Driver::get() {
  static const Driver driver(/*opensContext=*/true);
  return driver;
}

std::optional<Driver::Gpu> Driver::findGpu() try {
  const Driver driver(/*opensContext=*/false);
  return Gpu{driver.describe(), driver.capability};
} catch (const Error &) {
  return std::nullopt;
}

Driver::Driver(bool opensContext) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    failAs<Unsupported>(
        "a model exported for cuda needs the NVIDIA driver, which cannot be loaded: ", dlerror());
  const auto resolve = [&](auto &call, const char *name) {
    call = {this, name, reinterpret_cast<decltype(call.function)>(dlsym(library, name))};
    if (!call.function)
      failAs<Unsupported>("the NVIDIA driver is too old: it lacks ", name,
                          "; Ingot needs CUDA 11.4 or newer");
  };
#define INGOT_RESOLVE(name, ...) resolve(name, #name);
  INGOT_CUDA_CALLS(INGOT_RESOLVE)

  check("cuInit, which looks for a GPU,", cuInit.attempt(0));
  int device = 0;
  int minor = 0;
  std::array<char, 256> name{};
  cuDriverGetVersion(&version);
  cuDeviceGet(&device, 0);
  cuDeviceGetName(name.data(), name.size() - 1, device);
  cuDeviceGetAttribute(&capability, MajorCapability, device);
  cuDeviceGetAttribute(&minor, MinorCapability, device);
  cuDeviceGetAttribute(&integrated, Integrated, device);
  gpuName = name.data();
  capability = 10 * capability + minor;
  if (supports(DependentLaunch)) {
    INGOT_LATER_CUDA_CALLS(INGOT_RESOLVE)
  }
#undef INGOT_RESOLVE
  Handle primary = nullptr;
  if (opensContext)
    cuDevicePrimaryCtxRetain(&primary, device);
  context = primary;
}

void Driver::enter() const {
  if (context)
    check(cuCtxPushCurrent_v2.name, cuCtxPushCurrent_v2.function(context));
}

void Driver::leave() const {
  if (Handle popped = nullptr; context)
    check(cuCtxPopCurrent_v2.name, cuCtxPopCurrent_v2.function(&popped));
}

void Driver::check(const char *call, Status status) const {
  if (status == 0)
    return;
  const char *name = nullptr;
  if (cuGetErrorName.function(status, &name) != 0)
    name = "an unknown error";
  fail("the NVIDIA driver's ", call, " failed with ", name, " (", status, ")");
}

bool Driver::supports(std::string_view feature) const {
  // A cubin also runs on later GPUs of its generation, but NVIDIA promises that only among
  // desktop and server GPUs.
  if (const auto cubin = numberAfter("sm_", feature))
    return capability == *cubin || (capability / 10 == *cubin / 10 && capability > *cubin &&
                                    integrated == 0 && !isTegra(capability) && !isTegra(*cubin));
  if (const auto ptx = numberAfter("compute_", feature))
    return capability >= *ptx;
  // Graphs can hold such launches since CUDA 12.3.
  if (feature == DependentLaunch)
    return capability >= 90 && version >= 12030;
  const auto major = numberAfter("cuda_", feature);
  return major && version / 1000 >= *major;
}

Driver::Memory Driver::memory() const {
  size_t free = 0;
  size_t total = 0;
  cuMemGetInfo_v2(&free, &total);
  if (integrated == 0)
    return {free, total};
  // The driver counts the page cache as taken, though an allocation reclaims it. Reading the model
  // has just filled that.
  total = std::min<uint64_t>(total, hostMemory());
  return {std::min<uint64_t>(total, availableHostMemory().value_or(free)), total};
}

std::string Driver::describe() const {
  return concat(gpuName, " (sm_", capability, ", CUDA ", version / 1000, ".", version % 1000 / 10,
                ")");
}

} // namespace ingot::cuda
