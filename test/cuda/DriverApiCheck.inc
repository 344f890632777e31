// Compiles only if DriverApi.h agrees with the toolkit's cuda.h.
#include "runtime/cuda/DriverApi.h"

#include <cuda.h>
#include <type_traits>

using namespace ingot::cuda;

/// What DriverApi.h has for a type: int for an enum, and Handle for a pointer to a struct.
template <typename Type>
struct Plain {
  using type = std::conditional_t<std::is_enum_v<Type>, int, Type>;
};
template <typename Type>
struct Plain<Type *> {
  using type = std::conditional_t<std::is_class_v<Type>, Handle, typename Plain<Type>::type *>;
};
template <typename Result, typename... Parameters>
struct Plain<Result(Parameters...)> {
  using type = typename Plain<Result>::type(typename Plain<Parameters>::type...);
};

#define CHECK(name, ...)                                                                           \
  static_assert(std::is_same_v<Plain<decltype(name)>::type, Status(__VA_ARGS__)>, #name);
INGOT_CUDA_CALLS(CHECK)
INGOT_LATER_CUDA_CALLS(CHECK)

static_assert(OutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(Integrated == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(MajorCapability == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(MinorCapability == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(ErrorLog == CU_JIT_ERROR_LOG_BUFFER);
static_assert(ErrorLogBytes == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
static_assert(NonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(ThreadLocalCapture == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
static_assert(MapToDevice == CU_MEMHOSTALLOC_DEVICEMAP);
static_assert(MostDynamicSharedBytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(ProgrammaticSerialization == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);

static_assert(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
static_assert(offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
static_assert(sizeof(LaunchConfig) == sizeof(CUlaunchConfig));
static_assert(offsetof(LaunchConfig, sharedBytes) == offsetof(CUlaunchConfig, sharedMemBytes));
static_assert(offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
static_assert(offsetof(LaunchConfig, attributeCount) == offsetof(CUlaunchConfig, numAttrs));
