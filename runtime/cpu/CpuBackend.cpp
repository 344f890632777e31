#include "runtime/cpu/CpuBackend.h"

#include "runtime/host/HostMemory.h"
#include "runtime/host/ThreadCount.h"
#include "runtime/support/Float16.h"

namespace ingot {
namespace {

/// A step of few rows touches a little of each buffer, and a huge page commits 2 MiB at a touch,
/// so this bounds the waste. The KV cache fills from its start and needs no such bound.
constexpr size_t HugeArenaBytes = size_t{16} << 20;
/// Linux may map 2 MiB of a file at a touch, so a short prompt would make a whole table of
/// embeddings resident. One above this size is unmapped again after every few rows.
constexpr uint64_t ResidentLookupBytes = uint64_t{32} << 20;
constexpr int64_t LookupsAtOnce = 4;

} // namespace

CpuBackend::CpuBackend(std::shared_ptr<const LoadedModel> loaded, unsigned threads, Group *group)
    : model(std::move(loaded)), modelShape(shapeOf(model->file())), steps(modelShape.pools.size()),
      arenaMemory(model->manifest().arena_bytes, HugeArenaBytes, "the model's activations"),
      lookupScratch(model->manifest().scratch_bytes, 0, "scratch memory"),
      walker(threads == 0 ? defaultThreadCount() : threads, model->manifest().scratch_bytes) {
  for (const IngotStage &stage : model->stages()) {
    const bool hasKernel = stage.kind == INGOT_STAGE_CPU;
    if (!hasKernel || (stage.reads_lookups && model->manifest().lookup_bytes > ResidentLookupBytes))
      solos.push_back(stages.size());
    stages.push_back(
        {hasKernel ? model->kernel(stage) : IngotKernel{}, stage.arguments, stage.pool});
  }
  if (group)
    collectives.emplace(*group, *model);
}

MemoryUse CpuBackend::memoryUse() const {
  const IngotManifest &manifest = model->manifest();
  return {"host", hostMemory(),
          manifest.weights.size + manifest.arena_bytes + threads() * manifest.scratch_bytes};
}

void CpuBackend::reserveCache(uint32_t blocks) {
  const uint64_t bytes = modelShape.cacheBytes(blocks);
  cacheMemory = LazyMemory(bytes, bytes, "the KV cache");
  cacheBlocks = blocks;
}

void CpuBackend::walk(std::span<double> seconds) {
  using Clock = std::chrono::steady_clock;
  size_t first = 0;
  const auto runUpTo = [&](size_t stop) {
    walker.run(steps, std::span(stages).subspan(first, stop - first),
               seconds.empty() ? seconds : seconds.subspan(first));
    first = stop + 1;
  };
  for (const size_t solo : solos) {
    runUpTo(solo);
    const Clock::time_point start = Clock::now();
    if (stages[solo].kernel.run_tasks)
      lookUp(stages[solo]);
    else
      collectives->run(model->stages()[solo], steps.front());
    if (!seconds.empty())
      seconds[solo] = std::chrono::duration<double>(Clock::now() - start).count();
  }
  runUpTo(stages.size());
}

void CpuBackend::lookUp(const StageWalker::Stage &stage) {
  const IngotStep &step = steps[stage.pool];
  const int64_t tasks = stage.kernel.count_tasks(&step);
  for (int64_t task = 0; task < tasks; task += LookupsAtOnce) {
    stage.kernel.run_tasks(&step, stage.arguments, task, std::min(task + LookupsAtOnce, tasks),
                           lookupScratch.data());
    model->releaseLookups();
  }
}

void CpuBackend::run(const Batch &batch) {
  std::vector<double> seconds(measured ? stages.size() : 0);
  verify(batch);
  for (size_t pool = 0; pool < steps.size(); ++pool)
    steps[pool] = batch.asStep(pool, model->weights(), arenaMemory.data(), cacheMemory.data());
  model->checkFile();
  walk(seconds);
  model->checkFile();
  if (measured)
    measured->add(batch, seconds);
}

std::span<const float> CpuBackend::logits(size_t index) {
  const IngotManifest &manifest = model->manifest();
  const void *row = arenaMemory.data() + manifest.logits_offset + index * manifest.logits_stride;
  if (manifest.logits_type == INGOT_F32)
    return {static_cast<const float *>(row), manifest.vocab_size};
  widenedLogits.resize(manifest.vocab_size);
  widen(static_cast<FloatType>(manifest.logits_type), row, widenedLogits.size(),
        widenedLogits.data());
  return widenedLogits;
}

std::span<const float> CpuBackend::hidden(size_t index) {
  const IngotManifest &manifest = model->manifest();
  const void *row = arenaMemory.data() + manifest.hidden_offset + index * manifest.hidden_stride;
  return {static_cast<const float *>(row), manifest.hidden_size};
}

} // namespace ingot
