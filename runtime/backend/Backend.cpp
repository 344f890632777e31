#include "runtime/backend/Backend.h"

#include "runtime/host/HostMemory.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace ingot {
namespace {

void checkIndex(const char *what, int32_t index, size_t count) {
  if (index < 0 || static_cast<size_t>(index) >= count)
    fail("a batch has the ", what, " ", index, ", but there are only ", count);
}

void checkStates(const Batch &batch, uint32_t slots) {
  if (batch.stateTargets.size() != batch.tokens.size())
    fail("a batch's lists disagree in length");
  for (size_t row = 0; row < batch.tokens.size(); ++row) {
    if (batch.stateTargets[row] != NoSlot)
      checkIndex("state", batch.stateTargets[row], slots);
    const int32_t sequence = batch.sequences[row];
    if (row != 0 && sequence == batch.sequences[row - 1])
      continue;
    checkIndex("sequence", sequence, batch.stateSources.size());
    if (batch.positions[row] != 0)
      checkIndex("state", batch.stateSources[sequence], slots);
    else if (batch.stateSources[sequence] != NoSlot)
      fail("a batch starts a sequence from the state of another");
  }
}

std::vector<int32_t> countingFrom(uint32_t first, size_t count) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

} // namespace

uint64_t ModelShape::cacheBytes(uint32_t blocks) const {
  if (blocks > limits::MaxBufferBytes / kvBlockBytes)
    fail("cannot reserve ", blocks, " blocks of ", kvBlockBytes, " bytes for the KV cache");
  return blocks * kvBlockBytes;
}

ModelShape shapeOf(const ModelFile &file) {
  const IngotManifest &manifest = file.manifest();
  return {.vocabSize = manifest.vocab_size,
          .contextLength = manifest.context_length,
          .maxRows = manifest.max_rows,
          .kvBlockPositions = manifest.kv_block_positions,
          .kvBlockBytes = manifest.kv_block_bytes,
          .pools = file.pools(),
          .hiddenSize = manifest.hidden_size,
          .embedding = file.embedding(),
          .stateBytes = manifest.state_bytes};
}

Batch Batch::ofSequence(const ModelShape &shape, std::span<const int32_t> tokens,
                        uint32_t firstPosition) {
  const uint32_t blocks = shape.blocksFor(firstPosition + tokens.size());
  const auto pools = static_cast<uint32_t>(shape.pools.size());
  std::vector<int32_t> tables;
  for (uint32_t pool = 0; pool < pools; ++pool)
    for (uint32_t block = 0; block < blocks; ++block)
      tables.push_back(static_cast<int32_t>(block * pools + pool));
  Batch batch{.tokens = {tokens.begin(), tokens.end()},
              .positions = countingFrom(firstPosition, tokens.size()),
              .sequences = std::vector<int32_t>(tokens.size(), 0),
              .wanted = countingFrom(0, tokens.size()),
              .blockTables = std::move(tables),
              .blockTableStride = blocks,
              .pools = pools};
  if (shape.stateBytes != 0 && !tokens.empty()) {
    batch.stateSources = {firstPosition == 0 ? NoSlot : 0};
    batch.stateTargets.assign(tokens.size(), NoSlot);
    batch.stateTargets.back() = 0;
  }
  return batch;
}

void Batch::verify(const ModelShape &shape, uint32_t cacheBlocks, uint32_t stateSlots) const {
  const size_t rows = tokens.size();
  if (rows == 0 || rows > shape.maxRows)
    fail("a batch has ", rows, " rows, but the model takes 1 to ", shape.maxRows);
  if (positions.size() != rows || sequences.size() != rows || wanted.size() > rows ||
      blockTableStride == 0 || pools != shape.pools.size())
    fail("a batch's lists disagree in length");
  for (size_t row = 0; row < rows; ++row) {
    checkIndex("token", tokens[row], shape.vocabSize);
    checkIndex("position", positions[row], shape.contextLength);
    checkIndex("sequence", sequences[row], blockTables.size() / pools / blockTableStride);
    if (shape.blocksFor(positions[row] + size_t{1}) > blockTableStride)
      fail("a batch has no block for position ", positions[row]);
    if (row > 0 && sequences[row] == sequences[row - 1] && positions[row] != positions[row - 1] + 1)
      fail("a batch skips from position ", positions[row - 1], " to ", positions[row]);
  }
  for (const int32_t row : wanted)
    checkIndex("wanted row", row, rows);
  if (std::ranges::adjacent_find(wanted, std::greater_equal()) != wanted.end())
    fail("a batch's wanted rows do not ascend");
  for (const int32_t page : blockTables)
    checkIndex("page", page, size_t{cacheBlocks} * pools);
  if (shape.stateBytes != 0)
    checkStates(*this, stateSlots);
}

IngotStep Batch::asStep(size_t pool, const void *weights, void *arena, void *cache, void *states,
                        unsigned workers) const {
  return {.size = sizeof(IngotStep),
          .rows = static_cast<uint32_t>(tokens.size()),
          .wanted_rows = static_cast<uint32_t>(wanted.size()),
          .block_table_stride = blockTableStride,
          .tokens = tokens.data(),
          .positions = positions.data(),
          .sequences = sequences.data(),
          .wanted = wanted.data(),
          .block_tables = tablesOf(pool).data(),
          .kv_cache = cache,
          .arena = arena,
          .weights = weights,
          .states = states,
          .state_sources = stateSources.data(),
          .state_targets = stateTargets.data(),
          .workers = workers};
}

double Backend::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

MemoryUse Backend::memoryUse() const { return {"host", hostMemory(), 0}; }

void Backend::forEach(uint32_t count, const std::function<void(size_t)> &task) {
  for (size_t number = 0; number < count; ++number)
    task(number);
}

const Profile &Backend::startProfile() { fail("only an exported model has stages to profile"); }

} // namespace ingot
