#include "runtime/cuda/CudaBackend.h"

#include <algorithm>
#include <cmath>

namespace ingot::cuda {
namespace {

/// Larger steps come in too many sizes to keep a graph for each, and take longer than their launch.
constexpr uint32_t MostGraphRows = 16;

} // namespace

CudaBackend::CudaBackend(std::shared_ptr<const LoadedModel> loaded, const LoadedEntry &entry,
                         const DeviceModel &device)
    : model(std::move(loaded)), entry(entry),
      modelShape(shapeOf(entry.entry, model->file().task())), device(device),
      arena(entry.entry.header.arena_bytes, "the model's activations"),
      maximaPerRow(device.maximaPerRow(entry)), maxima(0, maximaPerRow * sizeof(IngotGpuMaximum)) {
  stream.fill(arena, 0);
  for (const IngotPort &port : entry.entry.ports)
    if (!isInput(port))
      outputs.emplace_back(port.offset, port.stride);
  if (modelShape.stateBytes != 0)
    CudaBackend::reserveStates(1);
}

std::unique_ptr<Backend> CudaBackend::openEntry(std::string_view name) {
  const LoadedEntry *other = model->findEntry(name);
  if (!other)
    return nullptr;
  auto backend = std::make_unique<CudaBackend>(model, *other, device);
  if (backend->modelShape.borrowsCache)
    backend->cache = cache;
  return backend;
}

void CudaBackend::reserveCache(uint32_t blocks) {
  if (blocks != 0)
    cache->memory = DeviceMemory(modelShape.cacheBytes(blocks), "the KV cache");
  cache->blocks = blocks;
}

void CudaBackend::reserveStates(uint32_t slots) {
  states = {};
  states = DeviceMemory(slots * modelShape.stateBytes, "the recurrent states");
  stateSlots = slots;
}

uint64_t CudaBackend::otherArenaBytes() const {
  uint64_t bytes = 0;
  for (const LoadedEntry &other : model->allEntries())
    bytes += &other != &entry ? other.entry.header.arena_bytes : 0;
  return bytes;
}

MemoryUse CudaBackend::memoryUse() const {
  const auto [free, total] = Driver::get().memory();
  return {"GPU", total, total - free + std::min(free, otherArenaBytes())};
}

std::optional<uint64_t> CudaBackend::roomForCache() const {
  const MemoryUse use = memoryUse();
  // The rest is for batches, graphs and the kernels' local memory, and for other programs.
  return (use.total - use.taken) / 10 * 9;
}

void CudaBackend::run(const Batch &batch) try {
  batch.verify(modelShape, cache->blocks, stateSlots);
  model->checkFile();
  if (step.write(batch, stream))
    graphs.clear();
  step.writeInputs(batch, entry.entry, arena, stream);
  if (measured)
    measured->add(batch, timeStages());
  else
    launchAll();
  for (size_t port = 0; port < outputs.size(); ++port) {
    const bool onlyWanted = (entry.entry.ports[port].flags & INGOT_PORT_WANTED_ROWS) != 0;
    outputs[port].expect((onlyWanted ? batch.wanted : batch.tokens).size(), arena, stream);
  }
  maxima.expect(batch.wanted.size(), arena, stream);
  stream.wait();
  model->checkFile();
} catch (...) {
  // The batch may still be on its way to the GPU, and the next one would overwrite it.
  release(Driver::get().cuStreamSynchronize, stream.handle());
  throw;
}

void CudaBackend::launch(size_t first, size_t end) const {
  device.launch(entry, first, end,
                {step, arena.address(), cache->memory.address(), states.address()}, stream);
}

void CudaBackend::launchAll() {
  if (step.sizes.rows[0] > MostGraphRows) {
    launch(0, entry.stages.size());
    return;
  }
  Owned &graph = graphs[step.sizes];
  if (!graph)
    graph = stream.record([&] { launch(0, entry.stages.size()); });
  stream.replay(graph);
}

std::vector<double> CudaBackend::timeStages() const {
  std::vector<double> seconds;
  stream.wait();
  for (size_t stage = 0; stage < entry.stages.size(); ++stage) {
    const double start = now();
    launch(stage, stage + 1);
    stream.wait();
    seconds.push_back(now() - start);
  }
  return seconds;
}

std::span<const float> CudaBackend::outputIn(size_t port, size_t index, RowBuffer &buffer) {
  return readRow(entry.entry, entry.entry.ports[port], outputs[port].row(index, arena, stream),
                 buffer);
}

std::optional<int32_t> CudaBackend::likeliest(size_t index) {
  if (maximaPerRow == 0 || !entry.entry.logitIds.empty())
    return std::nullopt;
  const std::span parts(reinterpret_cast<const IngotGpuMaximum *>(maxima.row(index, arena, stream)),
                        maximaPerRow);
  if (std::ranges::any_of(parts, [](IngotGpuMaximum part) { return std::isnan(part.value); }))
    return std::nullopt;
  return std::ranges::max_element(parts, {}, &IngotGpuMaximum::value)->column;
}

} // namespace ingot::cuda
