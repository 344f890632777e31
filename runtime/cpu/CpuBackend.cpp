#include "runtime/cpu/CpuBackend.h"

#include "runtime/host/HostMemory.h"
#include "runtime/host/Numa.h"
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
constexpr int64_t LookupsPerThread = 2;

uint64_t scratchBytesOf(const LoadedModel &model) {
  return std::max(model.manifest().scratch_bytes,
                  model.draft() ? model.draft()->manifest().scratch_bytes : 0);
}

} // namespace

CpuBackend::CpuBackend(const std::shared_ptr<const LoadedModel> &loaded, unsigned threads,
                       Group *group)
    : CpuBackend(loaded,
                 std::make_shared<StageWalker>(threads == 0 ? defaultThreadCount() : threads,
                                               scratchBytesOf(*loaded))) {
  if (group)
    collectives.emplace(*group, *model);
}

CpuBackend::CpuBackend(std::shared_ptr<const LoadedModel> loaded,
                       std::shared_ptr<StageWalker> walker)
    : model(std::move(loaded)), modelShape(shapeOf(model->file())), steps(modelShape.pools.size()),
      arenaMemory(model->manifest().arena_bytes, HugeArenaBytes, "the model's activations"),
      walker(std::move(walker)), checker(*model, *this->walker) {
  for (const IngotStage &stage : model->stages()) {
    const bool hasKernel = stage.kind == INGOT_STAGE_CPU;
    if (!hasKernel || (stage.reads_lookups && model->manifest().lookup_bytes > ResidentLookupBytes))
      solos.push_back(stages.size());
    stages.push_back(
        {hasKernel ? model->kernel(stage) : IngotKernel{}, stage.arguments, stage.pool});
    if (const size_t index = stages.size() - 1; checker.readsSparsely(index))
      stages.back().onStart = &watchers.emplace_back(
          [this, index](const IngotStep &step) { checker.noteReads(index, step); });
  }
  for (size_t next = stages.size(); next-- > 1;) {
    const IngotStage &stage = model->stages()[next];
    const char *end = static_cast<const char *>(model->weights()) + stage.weights_end;
    stages[next - 1].nextWeights = stage.weights_end != 0 ? std::span(end - stage.weight_bytes, end)
                                                          : stages[next].nextWeights;
  }
  // Every stage then reads from all nodes at once. The checker has mapped what each step reads.
  if (const std::span nodes = this->walker->nodes(); nodes.size() > 1)
    interleave({static_cast<const char *>(model->weights()), model->manifest().weights.size},
               nodes);
  if (modelShape.stateBytes != 0)
    CpuBackend::reserveStates(1);
}

std::unique_ptr<Backend> CpuBackend::makeDraft() {
  if (!model->draft())
    return nullptr;
  return std::unique_ptr<Backend>(new CpuBackend({model, model->draft()}, walker));
}

MemoryUse CpuBackend::memoryUse() const {
  uint64_t taken = threads() * scratchBytesOf(*model);
  for (const LoadedModel *each = model.get(); each; each = each->draft())
    taken += each->manifest().weights.size + each->manifest().arena_bytes;
  return {"host", hostMemory(), taken};
}

void CpuBackend::reserveCache(uint32_t blocks) {
  const uint64_t bytes = modelShape.cacheBytes(blocks);
  cacheMemory = LazyMemory(bytes, bytes, "the KV cache");
  cacheBlocks = blocks;
}

void CpuBackend::reserveStates(uint32_t slots) {
  const uint64_t bytes = slots * modelShape.stateBytes;
  stateMemory = LazyMemory(bytes, bytes, "the recurrent states");
  stateSlots = slots;
}

std::optional<HostCache> CpuBackend::hostCache() {
  if (collectives)
    return std::nullopt;
  return HostCache{.pages = cacheMemory.data(), .states = stateMemory.data()};
}

void CpuBackend::walk(std::span<double> seconds) {
  using Clock = std::chrono::steady_clock;
  size_t first = 0;
  const auto runUpTo = [&](size_t stop) {
    if (seconds.empty())
      walker->run(steps, std::span(stages).subspan(first, stop - first));
    else
      timeStages(first, stop, seconds);
    first = stop + 1;
  };
  for (const size_t solo : solos) {
    runUpTo(solo);
    const Clock::time_point start = Clock::now();
    if (stages[solo].kernel.run_tasks) {
      lookUp(stages[solo]);
    } else {
      // Rank 0 would not wait for this rank's check at the end of the step.
      checker.checkNoted();
      collectives->run(model->stages()[solo], steps.front());
    }
    if (!seconds.empty())
      seconds[solo] = std::chrono::duration<double>(Clock::now() - start).count();
  }
  runUpTo(stages.size());
}

void CpuBackend::timeStages(size_t first, size_t end, std::span<double> seconds) {
  for (size_t last = first; last < end; ++last) {
    const bool hasExperts = model->stages()[last].experts != 0;
    if (!hasExperts && last + 1 < end)
      continue;
    walker->run(steps, std::span(stages).subspan(first, last + 1 - first), seconds.subspan(first));
    if (measured && hasExperts)
      measured->countExperts(last, steps.front());
    first = last + 1;
  }
}

void CpuBackend::lookUp(StageWalker::Stage stage) {
  const int64_t tasks = stage.kernel.count_tasks(&steps[stage.pool]);
  for (; stage.firstTask < tasks; stage.firstTask = stage.endTask) {
    stage.endTask = stage.firstTask + LookupsPerThread * threads();
    walker->run(steps, {&stage, 1});
    stage.onStart = nullptr;
    model->releaseLookups();
  }
}

void CpuBackend::run(const Batch &batch) {
  std::vector<double> seconds(measured ? stages.size() : 0);
  verify(batch);
  for (size_t pool = 0; pool < steps.size(); ++pool)
    steps[pool] = batch.asStep(pool, model->weights(), arenaMemory.data(), cacheMemory.data(),
                               stateMemory.data(), threads());
  model->checkFile();
  walk(seconds);
  model->checkFile();
  checker.checkNoted();
  if (measured)
    measured->add(batch, seconds);
}

std::span<const float> CpuBackend::logitsIn(size_t index, LogitsBuffer &buffer) {
  const IngotManifest &manifest = model->manifest();
  const void *row = arenaMemory.data() + manifest.logits_offset + index * manifest.logits_stride;
  const std::vector<int32_t> &ids = model->file().logitIds();
  std::span values(static_cast<const float *>(row), ids.empty() ? manifest.vocab_size : ids.size());
  if (manifest.logits_type != INGOT_F32) {
    buffer.widened.resize(values.size());
    widen(static_cast<FloatType>(manifest.logits_type), row, values.size(), buffer.widened.data());
    values = buffer.widened;
  }
  if (ids.empty())
    return values;
  buffer.spread.resize(manifest.vocab_size, std::numeric_limits<float>::lowest());
  for (size_t number = 0; number < ids.size(); ++number)
    buffer.spread[ids[number]] = values[number];
  return buffer.spread;
}

std::span<const float> CpuBackend::hidden(size_t index) {
  const IngotManifest &manifest = model->manifest();
  const void *row = arenaMemory.data() + manifest.hidden_offset + index * manifest.hidden_stride;
  return {static_cast<const float *>(row), manifest.hidden_size};
}

} // namespace ingot
