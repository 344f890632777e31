// A libcuda.so.1 that runs PTX on the host. Work waits in its stream until that is synchronised,
// and a kernel's fault is printed and then returned by every later call. The environment sets it
// up:
//
//   DOUBLE_GPU      the compute capability, by default 100, which has no cubin; 0 is no GPU
//   DOUBLE_VERSION  the driver's, by default 13000
//   DOUBLE_MEMORY   bytes
//   DOUBLE_UNIFIED  if 1, the GPU shares the host's memory, all of which the page cache has filled
//   DOUBLE_SEED     of the order in which blocks and warps run
//   DOUBLE_FAIL     the name of a call that is to fail
//   DOUBLE_LOG      if set, each call and the work of each kernel are printed, and at the end the
//   memory not freed
#include "runtime/cuda/DriverApi.h"
#include "runtime/support/Error.h"
#include "test/cuda/double/Grid.h"

#include <cstring>
#include <functional>
#include <iostream>
#include <mutex>
#include <optional>
#include <utility>

using namespace ingot;
using namespace ingot::cuda;

namespace {

enum Code : Status {
  Success = 0,
  InvalidValue = 1,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidContext = 201,
  IllegalAddress = 700,
  Unknown = 999,
};

using Module = std::map<std::string, ptx::Kernel>;
using Work = std::vector<std::function<void()>>;

struct Stream {
  Work queued;
  std::optional<Work> captured;

  void add(std::function<void()> work) {
    (captured ? *captured : queued).push_back(std::move(work));
  }
};

int64_t setting(const char *name, int64_t otherwise) {
  const char *text = std::getenv(name);
  return text ? std::stoll(text) : otherwise;
}

struct Gpu {
  ~Gpu() {
    if (logs)
      std::cerr << "double: " << memory.used() << " bytes not freed\n";
  }

  size_t freeBytes() const { return capacity - (memory.used() - pinnedBytes); }

  const int64_t capability = setting("DOUBLE_GPU", 100);
  const size_t capacity = setting("DOUBLE_MEMORY", int64_t{1} << 32);
  const bool isUnified = setting("DOUBLE_UNIFIED", 0) == 1;
  const bool logs = std::getenv("DOUBLE_LOG") != nullptr;
  const char *failing = std::getenv("DOUBLE_FAIL");
  std::minstd_rand random{static_cast<uint32_t>(setting("DOUBLE_SEED", 1))};
  ptx::GlobalMemory memory;
  /// The sizes of the allocations that stand for pinned memory, and all of them together.
  std::map<void *, size_t> pinned;
  size_t pinnedBytes = 0;
  std::mutex mutex;
  bool isInitialized = false;
  Status fault = Success;
} gpu;

thread_local int contextDepth = 0;

enum Needs : uint8_t { Nothing, Initialization, Context };

/// A body refuses by throwing its status, or an Error.
Status answer(std::string_view name, Needs needs, const std::function<void()> &body) {
  const std::scoped_lock lock(gpu.mutex);
  if (gpu.logs && needs == Context)
    std::cerr << "double: " << name << "\n";
  if (gpu.failing && name == gpu.failing)
    return Unknown;
  if (needs >= Initialization && !gpu.isInitialized)
    return NotInitialized;
  if (needs == Context && (contextDepth == 0 || gpu.fault != Success))
    return contextDepth == 0 ? InvalidContext : gpu.fault;
  try {
    body();
    return Success;
  } catch (const Code code) {
    return code;
  } catch (const std::exception &error) {
    std::cerr << "double: " << error.what() << "\n";
    return gpu.fault != Success ? gpu.fault : InvalidValue;
  }
}

Stream &streamOf(Handle handle) { return *static_cast<Stream *>(handle); }

void drain(Stream &stream) {
  if (stream.captured)
    fail("a stream is awaited while it is being captured");
  gpu.fault = IllegalAddress;
  for (const auto &work : std::exchange(stream.queued, {}))
    work();
  gpu.fault = Success;
}

void queue(Handle function, const LaunchConfig &config, void **parameters) {
  ptx::Launch launch{static_cast<const ptx::Kernel *>(function), config.blocks, config.threads[0],
                     config.sharedBytes};
  const auto [x, y, z] = launch.blocks;
  if (x == 0 || y == 0 || z == 0 || y > UINT16_MAX || z > UINT16_MAX || launch.threads == 0 ||
      launch.threads > launch.kernel->mostThreads || launch.threads % ptx::WarpSize != 0 ||
      launch.dynamicBytes > launch.kernel->mostDynamicBytes)
    fail(launch.kernel->name, " cannot be launched with this grid, block or shared memory");
  for (size_t i = 0; i < launch.kernel->parameters.size(); ++i)
    launch.arguments.push_back(*static_cast<const uint64_t *>(parameters[i]));
  streamOf(config.stream).add([launch] {
    const ptx::Work work = ptx::run(launch, gpu.memory, gpu.random);
    if (gpu.logs)
      std::cerr << "double: ran " << launch.kernel->name << ": " << work.instructions
                << " instructions, " << work.afterBarrier << " after a barrier, "
                << work.weightBytes << " bytes of weights\n";
  });
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses, misc-use-internal-linkage)
#define DECLARE(name, ...) extern "C" Status name(__VA_ARGS__);
INGOT_CUDA_CALLS(DECLARE)
INGOT_LATER_CUDA_CALLS(DECLARE)

#define CALL(name, needs, parameters, ...)                                                         \
  extern "C" Status name parameters {                                                              \
    return answer(#name, needs, [&] { __VA_ARGS__; });                                             \
  }

// clang-format off
CALL(cuInit, Nothing, (unsigned),
     if (gpu.capability == 0)
       throw Code{NoDevice};
     gpu.isInitialized = true)
CALL(cuDriverGetVersion, Nothing, (int *version), *version = setting("DOUBLE_VERSION", 13000))
CALL(cuGetErrorName, Nothing, (Status status, const char **name),
     static const std::map<Status, const char *> Names = {
         {InvalidValue, "CUDA_ERROR_INVALID_VALUE"}, {NoDevice, "CUDA_ERROR_NO_DEVICE"},
         {IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"}, {Unknown, "CUDA_ERROR_UNKNOWN"}};
     *name = Names.at(status))
CALL(cuDeviceGet, Initialization, (int *device, int), *device = 0)
CALL(cuDeviceGetName, Initialization, (char *name, int size, int),
     std::snprintf(name, size, "Test Double"))
CALL(cuDeviceGetAttribute, Initialization, (int *value, int attribute, int),
     const std::map<int, int64_t> values = {{Integrated, gpu.isUnified ? 1 : 0},
         {MajorCapability, gpu.capability / 10}, {MinorCapability, gpu.capability % 10}};
     *value = values.at(attribute))
CALL(cuDevicePrimaryCtxRetain, Initialization, (Handle *context, int), *context = &gpu)
CALL(cuCtxPushCurrent_v2, Initialization, (Handle), ++contextDepth)
CALL(cuCtxPopCurrent_v2, Initialization, (Handle *context), --contextDepth; *context = &gpu)

CALL(cuModuleLoadDataEx, Context,
     (Handle *module, const void *image, unsigned count, int *options, void **values),
     std::map<int, void *> given;
     for (unsigned i = 0; i < count; ++i)
       given[options[i]] = values[i];
     const std::string_view text = static_cast<const char *>(image);
     if (text.starts_with("\177ELF")) {
       std::snprintf(static_cast<char *>(given[ErrorLog]),
                     reinterpret_cast<size_t>(given[ErrorLogBytes]),
                     "double: this is a cubin, and only PTX runs here");
       throw Code{InvalidValue};
     }
     *module = new Module(ptx::parse(text)))
CALL(cuModuleGetFunction, Context, (Handle *function, Handle module, const char *name),
     *function = &static_cast<Module *>(module)->at(name))
CALL(cuFuncSetAttribute, Context, (Handle function, int attribute, int value),
     if (attribute != MostDynamicSharedBytes)
       throw Code{InvalidValue};
     static_cast<ptx::Kernel *>(function)->mostDynamicBytes = value)
CALL(cuModuleUnload, Context, (Handle module), delete static_cast<Module *>(module))

CALL(cuMemGetInfo_v2, Context, (size_t *free, size_t *total),
     *total = gpu.capacity;
     *free = gpu.isUnified ? 0 : gpu.freeBytes())
CALL(cuMemAlloc_v2, Context, (Address *address, size_t size),
     if (size == 0 || size > gpu.freeBytes())
       throw size == 0 ? InvalidValue : Code{OutOfMemory};
     *address = gpu.memory.allocate(size))
CALL(cuMemFree_v2, Context, (Address address), gpu.memory.release(address))
CALL(cuMemHostAlloc, Context, (void **bytes, size_t size, unsigned),
     *bytes = gpu.memory.at(gpu.memory.allocate(size), 1);
     gpu.pinnedBytes += gpu.pinned[*bytes] = size)
CALL(cuMemHostGetDevicePointer_v2, Context, (Address *address, void *bytes, unsigned),
     *address = gpu.memory.addressOf(bytes))
CALL(cuMemFreeHost, Context, (void *bytes),
     gpu.memory.release(gpu.memory.addressOf(bytes));
     gpu.pinnedBytes -= gpu.pinned.extract(bytes).mapped())
CALL(cuMemsetD8Async, Context, (Address address, unsigned char byte, size_t size, Handle stream),
     streamOf(stream).add([=] { std::memset(gpu.memory.at(address, size), byte, size); }))
// NVIDIA promises only that these "might" be synchronous, so they happen as late as they may.
CALL(cuMemcpyHtoDAsync_v2, Context, (Address address, const void *from, size_t size, Handle stream),
     streamOf(stream).add([=, bytes = std::string(static_cast<const char *>(from), size)] {
       if (std::memcmp(from, bytes.data(), size) != 0)
         fail("the source of an asynchronous copy was changed or freed before the copy was awaited");
       bytes.copy(gpu.memory.at(address, size), size);
     }))
CALL(cuMemcpyDtoHAsync_v2, Context, (void *to, Address address, size_t size, Handle stream),
     if (gpu.logs)
       std::cerr << "double: " << size << " bytes to the host\n";
     streamOf(stream).add([=] { std::memcpy(to, gpu.memory.at(address, size), size); }))

CALL(cuStreamCreate, Context, (Handle *stream, unsigned), *stream = new Stream)
CALL(cuStreamSynchronize, Context, (Handle stream), drain(streamOf(stream)))
CALL(cuStreamDestroy_v2, Context, (Handle stream), delete &streamOf(stream))
CALL(cuLaunchKernel, Context,
     (Handle function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned, unsigned,
      unsigned sharedBytes, Handle stream, void **parameters, void **),
     queue(function, {{x, y, z}, {threads}, sharedBytes, stream}, parameters))
CALL(cuLaunchKernelEx, Context, (Handle config, Handle function, void **parameters, void **),
     queue(function, *static_cast<const LaunchConfig *>(config), parameters))

CALL(cuStreamBeginCapture_v2, Context, (Handle stream, int), streamOf(stream).captured.emplace())
CALL(cuStreamEndCapture, Context, (Handle stream, Handle *graph),
     *graph = new Work(std::exchange(streamOf(stream).captured, std::nullopt).value()))
CALL(cuGraphInstantiateWithFlags, Context, (Handle *executable, Handle graph, unsigned long long),
     *executable = new Work(*static_cast<Work *>(graph)))
CALL(cuGraphDestroy, Context, (Handle graph), delete static_cast<Work *>(graph))
CALL(cuGraphLaunch, Context, (Handle executable, Handle stream),
     for (const auto &work : *static_cast<Work *>(executable))
       streamOf(stream).add(work))
CALL(cuGraphExecDestroy, Context, (Handle executable), delete static_cast<Work *>(executable))
// clang-format on
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses, misc-use-internal-linkage)
