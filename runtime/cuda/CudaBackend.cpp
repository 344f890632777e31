#include "runtime/cuda/CudaBackend.h"

#include "runtime/support/Float16.h"

#include <chrono>

namespace ingot::cuda {
namespace {

/// Larger steps come in too many sizes to keep a graph for each, and take longer than their launch.
constexpr uint32_t MostGraphRows = 16;

} // namespace

CudaBackend::CudaBackend(std::shared_ptr<const LoadedModel> loaded, const DeviceModel &device)
    : model(std::move(loaded)), modelShape(shapeOf(model->main().entry, model->file().task())),
      device(device), arena(model->main().entry.header.arena_bytes, "the model's activations") {
  stream.fill(arena, 0);
}

void CudaBackend::reserveCache(uint32_t blocks) {
  cache = DeviceMemory(modelShape.cacheBytes(blocks), "the KV cache");
  cacheBlocks = blocks;
}

MemoryUse CudaBackend::memoryUse() const {
  const auto [free, total] = Driver::get().memory();
  return {"GPU", total, total - free};
}

std::optional<uint64_t> CudaBackend::roomForCache() const {
  // The rest is for batches, graphs and the kernels' local memory, and for other programs.
  return Driver::get().memory().free / 10 * 9;
}

void CudaBackend::run(const Batch &batch) try {
  batch.verify(modelShape, cacheBlocks);
  model->checkFile();
  if (step.write(batch, stream))
    graphs.clear();
  if (measured) {
    measured->add(batch, timeStages());
  } else if (step.rows > MostGraphRows) {
    launchAll();
  } else {
    Owned &graph = graphs[{step.rows, step.wantedRows}];
    if (!graph)
      graph = stream.record([&] { launchAll(); });
    stream.replay(graph);
  }
  stream.wait();
  model->checkFile();
} catch (...) {
  // The batch may still be on its way to the GPU, and the next one would overwrite it.
  release(Driver::get().cuStreamSynchronize, stream.handle());
  throw;
}

void CudaBackend::launchAll() const {
  for (size_t stage = 0; stage < model->main().stages.size(); ++stage)
    device.launch(stage, step, arena, cache, stream);
}

std::vector<double> CudaBackend::timeStages() const {
  std::vector<double> seconds;
  stream.wait();
  for (size_t stage = 0; stage < model->main().stages.size(); ++stage) {
    const auto start = std::chrono::steady_clock::now();
    device.launch(stage, step, arena, cache, stream);
    stream.wait();
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return seconds;
}

std::span<const float> CudaBackend::outputIn(size_t port, size_t index, RowBuffer &buffer) {
  const IngotPort &own = model->main().entry.ports[port];
  const auto type = static_cast<FloatType>(own.element);
  storedRow.resize(own.width * byteWidth(type));
  buffer.widened.resize(own.width);
  stream.read(arena, own.offset + index * own.stride, storedRow.size(), storedRow.data());
  widen(type, storedRow.data(), own.width, buffer.widened.data());
  return buffer.widened;
}

} // namespace ingot::cuda
