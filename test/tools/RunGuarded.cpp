// Usage: run-guarded MODEL.so [BUFFER]
//
// Runs every variant that this CPU can, with a page that may not be touched after each buffer, and
// then before each. Sanitizers cannot see into generated code. BUFFER is made too short, to show
// that a fault would be caught.
#include "runtime/device/RunnableModel.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cstring>
#include <iostream>
#include <sys/mman.h>

namespace {

using namespace ingot;

/// Wider than a row or a panel of the tests' models, so that no stray access leaps over it.
constexpr size_t GuardBytes = size_t{64} << 20;

class GuardedMemory {
public:
  GuardedMemory(bool guardsEnd, std::string_view shortened)
      : guardsEnd(guardsEnd), shortened(shortened) {}

  void *allocate(std::string_view name, size_t bytes, size_t alignment = INGOT_ALIGNMENT) {
    bytes = (bytes + alignment - 1) / alignment * alignment;
    const size_t page = getpagesize();
    const size_t usable = (bytes + page - 1) / page * page;
    const size_t whole = usable + 2 * GuardBytes;
    void *base = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *start = static_cast<char *>(base) + GuardBytes;
    if (base == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE) != 0)
      fail("cannot map ", name);
    mappings.emplace_back(base, [whole](void *address) { munmap(address, whole); });
    const size_t missing = name == shortened ? bytes / 2 / alignment * alignment : 0;
    return guardsEnd ? start + usable - bytes + missing : start;
  }

  const int32_t *copy(std::span<const int32_t> values) {
    auto *target = static_cast<int32_t *>(
        allocate("indices", values.size() * sizeof(int32_t), sizeof(int32_t)));
    std::ranges::copy(values, target);
    return target;
  }

private:
  bool guardsEnd;
  std::string_view shortened;
  std::vector<std::shared_ptr<void>> mappings;
};

void runSteps(const RunnableModel &model, GuardedMemory memory, unsigned workers) {
  const Entry &entry = model.file().main();
  const ModelShape shape = shapeOf(model.file().main(), model.file().task());
  const uint32_t context = shape.contextLength;
  void *weights = memory.allocate("weights", entry.weights.size());
  std::memcpy(weights, model.main().weights, entry.weights.size());
  void *arena = memory.allocate("arena", entry.header.arena_bytes);
  void *cache = memory.allocate("cache", shape.blocksFor(context) * shape.kvBlockBytes);
  void *states = memory.allocate("states", shape.stateBytes);
  void *scratch = memory.allocate("scratch", model.manifest().scratch_bytes);

  // The ends of the vocabulary and of the context, at sizes of batch that take each kind of tile.
  for (uint32_t rows : {shape.maxRows, 97U, 17U, 16U, 7U, 3U, 2U, 1U}) {
    rows = std::min(rows, context);
    for (const uint32_t first : {0U, shape.takesWholeTexts ? 0 : context - rows}) {
      std::vector<int32_t> tokens(rows, static_cast<int32_t>(shape.vocabSize - 1));
      tokens[rows / 2] = first == 0 ? 0 : tokens[0];
      const Batch batch = Batch::ofSequence(shape, tokens, first, std::vector<int32_t>(first));
      batch.writeInputs(entry, static_cast<char *>(arena));
      IngotStep step{.size = sizeof step,
                     .rows = rows,
                     .wanted_rows = rows,
                     .block_table_stride = batch.blockTableStride,
                     .tokens = memory.copy(batch.tokens),
                     .positions = memory.copy(batch.positions),
                     .sequences = memory.copy(batch.sequences),
                     .wanted = memory.copy(batch.wanted),
                     .kv_cache = cache,
                     .arena = arena,
                     .weights = weights,
                     .states = states,
                     .state_sources = memory.copy(batch.stateSources),
                     .state_targets = memory.copy(batch.stateTargets),
                     .workers = workers};
      std::vector<const int32_t *> tables(batch.pools);
      for (size_t pool = 0; pool < tables.size(); ++pool)
        tables[pool] = memory.copy(batch.tablesOf(pool));
      for (const IngotStage &stage : model.main().stages) {
        step.block_tables = tables[stage.pool];
        const IngotKernel &kernel = model.kernel(stage);
        kernel.run_tasks(&step, stage.arguments, 0, kernel.count_tasks(&step), scratch);
      }
    }
  }
}

} // namespace

int main(int argc, char **argv) {
  const ModelFile file(argv[1]);
  for (const Variant &variant : file.variants()) {
    if (!std::ranges::all_of(variant.features, machineSupports))
      continue;
    const RunnableModel model(argv[1], variant.name);
    for (const bool guardsEnd : {true, false})
      runSteps(model, {guardsEnd, argc > 2 ? argv[2] : ""}, guardsEnd ? 64 : 1);
    std::cout << variant.name << " stays within its buffers\n";
  }
}
