// Memory on the GPU, and the queue in which work on it waits its turn.
#pragma once

#include "runtime/cuda/Driver.h"

#include <functional>

namespace ingot::cuda {

class DeviceMemory {
public:
  DeviceMemory() = default;
  /// Its contents are anything. `purpose` names the memory if it cannot be had.
  DeviceMemory(size_t size, std::string_view purpose);

  Address address() const { return start ? *start : 0; }
  size_t size() const { return length; }

private:
  std::shared_ptr<const Address> start;
  size_t length = 0;
};

/// The host's memory, locked in its place. Copies from it and to it need no wait, and a kernel can
/// read it.
class PinnedMemory {
public:
  PinnedMemory() = default;
  PinnedMemory(size_t size, std::string_view purpose);

  char *data() const { return static_cast<char *>(start.get()); }
  /// As a kernel sees it.
  Address address() const;
  size_t size() const { return length; }
  /// Loses the contents if it must grow, and so must not be in use.
  void reserve(size_t size, std::string_view purpose);

private:
  Owned start;
  size_t length = 0;
};

class Stream {
public:
  Stream();

  Handle handle() const { return stream.get(); }

  void fill(const DeviceMemory &memory, uint8_t byte) const;
  /// The driver may read `bytes` at any time until the next `wait`.
  void write(const DeviceMemory &memory, size_t offset, std::string_view bytes) const;
  /// The bytes are there after the next `wait`.
  void read(const DeviceMemory &memory, size_t offset, size_t size, void *target) const;
  /// Fails if a kernel did.
  void wait() const;

  /// A graph of the kernels that `launch` launches, none of which runs now.
  Owned record(const std::function<void()> &launch) const;
  void replay(const Owned &graph) const;

private:
  const Driver &driver = Driver::get();
  Owned stream;
};

} // namespace ingot::cuda
