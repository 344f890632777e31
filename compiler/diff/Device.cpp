#include "compiler/diff/Device.h"

#include "runtime/cpu/StageWalker.h"
#include "runtime/cuda/DeviceModel.h"
#include "runtime/support/Error.h"

#include <cstring>

namespace ingot::diff {
namespace {

class Cpu final : public Device {
public:
  Cpu(const RunnableModel &model, const LoadedEntry &loaded, unsigned threads)
      : model(model), loaded(loaded), walker(threads, model.manifest().scratch_bytes) {}

  std::unique_ptr<Memory> allocate(size_t size, uint8_t filler, std::string_view purpose) override {
    const LazyMemory pages(size, 0, purpose);
    if (filler != 0)
      std::memset(pages.data(), filler, size);
    return std::make_unique<HostMemory>(pages);
  }

  void run(size_t stage, const Batch &step, Memory &arena, Memory &cache, Memory *states) override {
    if (stage == 0)
      step.writeInputs(loaded.entry, static_cast<HostMemory &>(arena).pages.data());
    const IngotStage &entry = loaded.stages[stage];
    const StageWalker::Stage work{model.kernel(entry), entry.arguments};
    const IngotStep input = step.asStep(
        entry.pool, loaded.weights, static_cast<HostMemory &>(arena).pages.data(),
        static_cast<HostMemory &>(cache).pages.data(),
        states ? static_cast<HostMemory *>(states)->pages.data() : nullptr, walker.threads());
    walker.run({&input, 1}, {&work, 1});
  }

private:
  struct HostMemory final : Memory {
    explicit HostMemory(LazyMemory pages) : pages(std::move(pages)) {}
    size_t size() const override { return pages.bytes().size(); }
    const char *read(uint64_t offset, uint64_t) override { return pages.data() + offset; }

    LazyMemory pages;
  };

  const RunnableModel &model;
  const LoadedEntry &loaded;
  StageWalker walker;
};

class Gpu final : public Device {
public:
  Gpu(const RunnableModel &model, const LoadedEntry &loaded) : model(model), loaded(loaded) {}

  std::unique_ptr<Memory> allocate(size_t size, uint8_t filler, std::string_view purpose) override {
    auto memory =
        std::make_unique<GpuMemory>(cuda::DeviceMemory(std::max<size_t>(size, 1), purpose), stream);
    stream.fill(memory->bytes, filler);
    stream.wait();
    return memory;
  }

  void run(size_t stage, const Batch &step, Memory &arena, Memory &cache, Memory *states) override {
    batch.write(step, stream);
    if (stage == 0)
      batch.writeInputs(step, loaded.entry, bytesOf(arena), stream);
    model.onGpu().launch(loaded, stage, stage + 1,
                         {batch, bytesOf(arena).address(), bytesOf(cache).address(),
                          states ? bytesOf(*states).address() : 0},
                         stream);
    try {
      stream.wait();
    } catch (const Error &error) {
      throw KernelFault(error.what());
    }
  }

private:
  struct GpuMemory final : Memory {
    GpuMemory(cuda::DeviceMemory bytes, const cuda::Stream &stream)
        : bytes(std::move(bytes)), stream(stream) {}
    size_t size() const override { return bytes.size(); }
    const char *read(uint64_t offset, uint64_t size) override {
      copy.resize(size);
      stream.read(bytes, offset, size, copy.data());
      stream.wait();
      return copy.data();
    }

    cuda::DeviceMemory bytes;
    const cuda::Stream &stream;
    std::vector<char> copy;
  };

  static const cuda::DeviceMemory &bytesOf(Memory &memory) {
    return static_cast<GpuMemory &>(memory).bytes;
  }

  const RunnableModel &model;
  const LoadedEntry &loaded;
  cuda::Stream stream;
  cuda::DeviceBatch batch;
};

} // namespace

std::unique_ptr<Device> openDevice(const RunnableModel &model, const LoadedEntry &loaded,
                                   unsigned threads) {
  if (model.isForGpu())
    return std::make_unique<Gpu>(model, loaded);
  return std::make_unique<Cpu>(model, loaded, threads);
}

} // namespace ingot::diff
