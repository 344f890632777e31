#include "runtime/cpu/CpuBackend.h"

#include "runtime/host/HostMemory.h"
#include "runtime/host/Numa.h"
#include "runtime/host/ThreadCount.h"

namespace ingot {
namespace {

/// A step of few rows touches a little of each buffer, and a huge page commits 2 MiB at a touch,
/// so this bounds the waste. The KV cache fills from its start and needs no such bound.
constexpr size_t HugeArenaBytes = size_t{16} << 20;
/// Linux may map 2 MiB of a file at a touch, so a short prompt would make a whole table of
/// embeddings resident. One above this size is unmapped again after every few rows.
constexpr uint64_t ResidentLookupBytes = uint64_t{32} << 20;
constexpr int64_t LookupsPerThread = 2;
/// A linear of so many rows takes some tens of milliseconds.
constexpr size_t RowsPerPart = 1024;

} // namespace

CpuBackend::CpuBackend(const std::shared_ptr<const LoadedModel> &loaded, unsigned threads,
                       Group *group)
    : CpuBackend(loaded, loaded->main(),
                 std::make_shared<StageWalker>(threads == 0 ? defaultThreadCount() : threads, 0)) {
  if (group)
    collectives.emplace(*group, *model);
}

CpuBackend::CpuBackend(std::shared_ptr<const LoadedModel> loaded, const LoadedEntry &entry,
                       std::shared_ptr<StageWalker> walker)
    : model(std::move(loaded)), entry(entry),
      modelShape(shapeOf(entry.entry, model->file().task())), steps(modelShape.pools.size()),
      arenaMemory(entry.entry.header.arena_bytes, HugeArenaBytes, "the model's activations"),
      walker(std::move(walker)), checker(*model, entry, *this->walker) {
  this->walker->reserveScratch(model->manifest().scratch_bytes);
  for (const IngotStage &stage : entry.stages) {
    const bool hasKernel = stage.kind == INGOT_STAGE_CPU;
    if (!hasKernel ||
        (stage.reads_lookups && entry.entry.header.lookup_bytes > ResidentLookupBytes))
      callerLed.push_back(stages.size());
    stages.push_back(
        {hasKernel ? model->kernel(stage) : IngotKernel{}, stage.arguments, stage.pool});
    if (const size_t index = stages.size() - 1; checker.readsSparsely(index))
      stages.back().onStart = &watchers.emplace_back(
          [this, index](const IngotStep &step) { checker.noteReads(index, step); });
  }
  for (size_t next = stages.size(); next-- > 1;) {
    const IngotStage &stage = entry.stages[next];
    const char *end = static_cast<const char *>(entry.weights) + stage.weights_end;
    stages[next - 1].nextWeights = stage.weights_end != 0 ? std::span(end - stage.weight_bytes, end)
                                                          : stages[next].nextWeights;
  }
  // Every stage then reads from all nodes at once. The checker has mapped what each step reads.
  if (const std::span nodes = this->walker->nodes(); nodes.size() > 1)
    interleave({static_cast<const char *>(entry.weights), entry.entry.weights.size()}, nodes);
  if (modelShape.stateBytes != 0)
    CpuBackend::reserveStates(1);
}

std::unique_ptr<Backend> CpuBackend::openEntry(std::string_view name) {
  const LoadedEntry *other = model->findEntry(name);
  if (!other)
    return nullptr;
  auto backend = std::make_unique<CpuBackend>(model, *other, walker);
  if (backend->modelShape.borrowsCache)
    backend->cache = cache;
  return backend;
}

MemoryUse CpuBackend::memoryUse() const {
  return {"host", hostMemory(),
          threads() * model->manifest().scratch_bytes + model->file().runningBytes()};
}

void CpuBackend::reserveCache(uint32_t blocks) {
  const uint64_t bytes = modelShape.cacheBytes(blocks);
  *cache = {LazyMemory(bytes, bytes, "the KV cache"), blocks};
}

void CpuBackend::reserveStates(uint32_t slots) {
  const uint64_t bytes = slots * modelShape.stateBytes;
  stateMemory = LazyMemory(bytes, bytes, "the recurrent states");
  stateSlots = slots;
}

std::optional<HostCache> CpuBackend::hostCache() {
  if (collectives)
    return std::nullopt;
  return HostCache{.pages = cache->memory.data(), .states = stateMemory.data()};
}

void CpuBackend::walk(std::span<double> seconds) {
  using Clock = std::chrono::steady_clock;
  const std::scoped_lock turn(walker->turns());
  size_t first = 0;
  const auto runUpTo = [&](size_t stop) {
    if (seconds.empty())
      walker->run(steps, std::span(stages).subspan(first, stop - first));
    else
      timeStages(first, stop, seconds);
    first = stop + 1;
  };
  for (const size_t led : callerLed) {
    runUpTo(led);
    const Clock::time_point start = Clock::now();
    if (stages[led].kernel.run_tasks) {
      lookUp(led);
    } else {
      // Rank 0 would not wait for this rank's check at the end of the step.
      checker.checkNoted();
      collectives->run(entry.stages[led], steps.front());
    }
    if (!seconds.empty())
      seconds[led] = std::chrono::duration<double>(Clock::now() - start).count();
  }
  runUpTo(stages.size());
}

void CpuBackend::timeStages(size_t first, size_t end, std::span<double> seconds) {
  for (size_t last = first; last < end; ++last) {
    const bool hasExperts = entry.stages[last].experts != 0;
    if (!hasExperts && last + 1 < end)
      continue;
    walker->run(steps, std::span(stages).subspan(first, last + 1 - first), seconds.subspan(first));
    if (measured && hasExperts)
      measured->countExperts(last, steps.front());
    first = last + 1;
  }
}

void CpuBackend::lookUp(size_t index) {
  StageWalker::Stage stage = stages[index];
  const int64_t tasks = stage.kernel.count_tasks(&steps[stage.pool]);
  for (; stage.firstTask < tasks; stage.firstTask = stage.endTask) {
    stage.endTask = stage.firstTask + LookupsPerThread * threads();
    walker->run(steps, {&stage, 1});
    stage.onStart = nullptr;
    entry.releaseLookups(index);
  }
}

void CpuBackend::beginStep(const Batch &batch) {
  verify(batch);
  batch.writeInputs(entry.entry, arenaMemory.data());
  for (size_t pool = 0; pool < steps.size(); ++pool)
    steps[pool] = batch.asStep(pool, entry.weights, arenaMemory.data(), cache->memory.data(),
                               stateMemory.data(), threads());
}

void CpuBackend::endStep() {
  model->checkFile();
  checker.checkNoted();
}

void CpuBackend::run(const Batch &batch) {
  std::vector<double> seconds(measured ? stages.size() : 0);
  beginStep(batch);
  model->checkFile();
  walk(seconds);
  endStep();
  if (measured)
    measured->add(batch, seconds);
}

/// A part is a stage, or in a large batch a share of its tasks.
bool CpuBackend::runPart(const Batch &batch, size_t part) {
  if (part == 0)
    beginStep(batch);
  const size_t shares = (batch.tokens.size() + RowsPerPart - 1) / RowsPerPart;
  StageWalker::Stage stage = stages.at(part / shares);
  model->checkFile();
  const size_t tasks = stage.kernel.count_tasks(&steps[stage.pool]);
  stage.firstTask = static_cast<int64_t>(part % shares * tasks / shares);
  stage.endTask = static_cast<int64_t>((part % shares + 1) * tasks / shares);
  walker->run(steps, {&stage, 1});
  const bool isLast = part + 1 == stages.size() * shares;
  if (isLast)
    endStep();
  return isLast;
}

std::span<const float> CpuBackend::outputIn(size_t port, size_t index, RowBuffer &buffer) {
  const IngotPort &own = entry.entry.ports[port];
  return readRow(entry.entry, own, arenaMemory.data() + own.offset + index * own.stride, buffer);
}

} // namespace ingot
