#pragma once

#include "runtime/cuda/Stream.h"

#include <utility>

namespace ingot::cuda {

/// The host's copy of some rows in the arena. What the caller read after one step, it will most
/// likely read after the next, so that is fetched along with the step and costs no second wait.
class Download {
public:
  /// `offset` is that of the first row in the arena.
  Download(uint64_t offset, uint64_t stride) : offset(offset), stride(stride) {}

  /// Comes after the kernels of a step have been queued, and before the wait for them.
  void expect(size_t count, const DeviceMemory &arena, const Stream &stream) {
    rows = count;
    isFetched = false;
    if (rows != 0 && std::exchange(wasRead, false))
      fetch(arena, stream);
  }

  const char *row(size_t index, const DeviceMemory &arena, const Stream &stream) {
    wasRead = true;
    if (!isFetched) {
      fetch(arena, stream);
      stream.wait();
    }
    return copy.data() + index * stride;
  }

private:
  void fetch(const DeviceMemory &arena, const Stream &stream) {
    copy.reserve(rows * stride, "the results of a step");
    stream.read(arena, offset, rows * stride, copy.data());
    isFetched = true;
  }

  uint64_t offset;
  uint64_t stride;
  size_t rows = 0;
  PinnedMemory copy;
  bool isFetched = false;
  bool wasRead = false;
};

} // namespace ingot::cuda
