// The part of the CUDA driver's API that Ingot calls, so that building it needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ingot::cuda {

/// CUresult; 0 is success.
using Status = int;
/// CUdeviceptr
using Address = unsigned long long;
/// A context, module, function, stream or graph.
using Handle = void *;

constexpr Status OutOfMemory = 2;
constexpr int Integrated = 18;
constexpr int MajorCapability = 75;
constexpr int MinorCapability = 76;
constexpr int ErrorLog = 5;
constexpr int ErrorLogBytes = 6;
constexpr unsigned NonBlockingStream = 1;
constexpr int ThreadLocalCapture = 1;
constexpr unsigned MapToDevice = 2;
constexpr int MostDynamicSharedBytes = 8;
constexpr int ProgrammaticSerialization = 6;

/// CUlaunchAttribute
struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

/// CUlaunchConfig
struct LaunchConfig {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned sharedBytes;
  Handle stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

/// X(symbol, parameters...). Each returns a Status.
#define INGOT_CUDA_CALLS(X)                                                                        \
  X(cuInit, unsigned)                                                                              \
  X(cuDriverGetVersion, int *)                                                                     \
  X(cuGetErrorName, Status, const char **)                                                         \
  X(cuDeviceGet, int *, int)                                                                       \
  X(cuDeviceGetName, char *, int, int)                                                             \
  X(cuDeviceGetAttribute, int *, int, int)                                                         \
  X(cuDevicePrimaryCtxRetain, Handle *, int)                                                       \
  X(cuCtxPushCurrent_v2, Handle)                                                                   \
  X(cuCtxPopCurrent_v2, Handle *)                                                                  \
  X(cuModuleLoadDataEx, Handle *, const void *, unsigned, int *, void **)                          \
  X(cuModuleGetFunction, Handle *, Handle, const char *)                                           \
  X(cuFuncSetAttribute, Handle, int, int)                                                          \
  X(cuModuleUnload, Handle)                                                                        \
  X(cuMemGetInfo_v2, size_t *, size_t *)                                                           \
  X(cuMemAlloc_v2, Address *, size_t)                                                              \
  X(cuMemFree_v2, Address)                                                                         \
  X(cuMemHostAlloc, void **, size_t, unsigned)                                                     \
  X(cuMemHostGetDevicePointer_v2, Address *, void *, unsigned)                                     \
  X(cuMemFreeHost, void *)                                                                         \
  X(cuMemsetD8Async, Address, unsigned char, size_t, Handle)                                       \
  X(cuMemcpyHtoDAsync_v2, Address, const void *, size_t, Handle)                                   \
  X(cuMemcpyDtoHAsync_v2, void *, Address, size_t, Handle)                                         \
  X(cuStreamCreate, Handle *, unsigned)                                                            \
  X(cuStreamSynchronize, Handle)                                                                   \
  X(cuStreamDestroy_v2, Handle)                                                                    \
  X(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
    Handle, void **, void **)                                                                      \
  X(cuStreamBeginCapture_v2, Handle, int)                                                          \
  X(cuStreamEndCapture, Handle, Handle *)                                                          \
  X(cuGraphInstantiateWithFlags, Handle *, Handle, unsigned long long)                             \
  X(cuGraphDestroy, Handle)                                                                        \
  X(cuGraphLaunch, Handle, Handle)                                                                 \
  X(cuGraphExecDestroy, Handle)

/// Only a driver that supports `dependent_launch` need have this. Its first is a LaunchConfig.
#define INGOT_LATER_CUDA_CALLS(X) X(cuLaunchKernelEx, Handle, Handle, void **, void **)

} // namespace ingot::cuda
