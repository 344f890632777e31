#include "runtime/cuda/Stream.h"

#include "runtime/support/Error.h"

namespace ingot::cuda {

DeviceMemory::DeviceMemory(size_t size, std::string_view purpose) : length(size) {
  const Driver &driver = Driver::get();
  Address address = 0;
  const Status status = driver.cuMemAlloc_v2.attempt(&address, size);
  if (status == OutOfMemory) {
    const auto [free, total] = driver.memory();
    fail("too little GPU memory for ", purpose, ": ", size, " bytes are needed, and ",
         driver.describe(), " has ", free, " free of ", total);
  }
  driver.check(driver.cuMemAlloc_v2.name, status);
  start = {new Address(address), [&driver](const Address *owned) {
             release(driver.cuMemFree_v2, *owned);
             delete owned;
           }};
}

PinnedMemory::PinnedMemory(size_t size, std::string_view purpose) : length(size) {
  const Driver &driver = Driver::get();
  void *data = nullptr;
  const Status status = driver.cuMemHostAlloc.attempt(&data, size, MapToDevice);
  if (status == OutOfMemory)
    fail("the host cannot lock ", size, " bytes of its memory for ", purpose);
  driver.check(driver.cuMemHostAlloc.name, status);
  start = own(data, driver.cuMemFreeHost);
}

Address PinnedMemory::address() const {
  Address mapped = 0;
  Driver::get().cuMemHostGetDevicePointer_v2(&mapped, data(), 0);
  return mapped;
}

void PinnedMemory::reserve(size_t size, std::string_view purpose) {
  if (size <= length)
    return;
  *this = {};
  *this = PinnedMemory(size + size / 2, purpose);
}

Stream::Stream() {
  Handle created = nullptr;
  driver.cuStreamCreate(&created, NonBlockingStream);
  stream = own(created, driver.cuStreamDestroy_v2);
}

void Stream::fill(const DeviceMemory &memory, uint8_t byte) const {
  driver.cuMemsetD8Async(memory.address(), byte, memory.size(), handle());
}

void Stream::write(const DeviceMemory &memory, size_t offset, std::string_view bytes) const {
  driver.cuMemcpyHtoDAsync_v2(memory.address() + offset, bytes.data(), bytes.size(), handle());
}

void Stream::read(const DeviceMemory &memory, size_t offset, size_t size, void *target) const {
  driver.cuMemcpyDtoHAsync_v2(target, memory.address() + offset, size, handle());
}

void Stream::wait() const { driver.cuStreamSynchronize(handle()); }

Owned Stream::record(const std::function<void()> &launch) const {
  driver.cuStreamBeginCapture_v2(handle(), ThreadLocalCapture);
  // The capture must end whatever happens, or the stream could not be used again.
  std::exception_ptr failure;
  try {
    launch();
  } catch (...) {
    failure = std::current_exception();
  }
  Handle recorded = nullptr;
  const Status status = driver.cuStreamEndCapture.attempt(handle(), &recorded);
  const Owned graph = recorded ? own(recorded, driver.cuGraphDestroy) : nullptr;
  if (failure)
    std::rethrow_exception(failure);
  driver.check(driver.cuStreamEndCapture.name, status);
  Handle executable = nullptr;
  driver.cuGraphInstantiateWithFlags(&executable, graph.get(), 0);
  return own(executable, driver.cuGraphExecDestroy);
}

void Stream::replay(const Owned &graph) const { driver.cuGraphLaunch(graph.get(), handle()); }

} // namespace ingot::cuda
