#include "runtime/backend/Backend.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <cstring>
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

void checkInputs(const Batch &batch, const ModelShape &shape) {
  if (batch.inputs.size() != shape.inputs.size())
    fail("a batch has ", batch.inputs.size(), " inputs, but the model takes ", shape.inputs.size());
  for (size_t port = 0; port < shape.inputs.size(); ++port) {
    const auto &[name, width, limit] = shape.inputs[port];
    const auto &[ids, floats] = batch.inputs[port];
    if ((limit != 0 ? ids.size() : floats.size()) != batch.tokens.size() * width)
      fail("a batch's ", name, " are not one for each row");
    for (const int32_t id : ids)
      checkIndex(name.c_str(), id, limit);
  }
}

void checkPages(const Batch &batch, const ModelShape &shape, uint32_t cacheBlocks) {
  if (batch.blockTableStride == 0 || batch.pools != shape.pools.size())
    fail("a batch's lists disagree in length");
  for (size_t row = 0; row < batch.tokens.size(); ++row) {
    checkIndex("sequence", batch.sequences[row],
               batch.blockTables.size() / batch.pools / batch.blockTableStride);
    if (shape.blocksFor(batch.positions[row] + size_t{1}) > batch.blockTableStride)
      fail("a batch has no block for position ", batch.positions[row]);
  }
  for (const int32_t page : batch.blockTables)
    checkIndex("page", page, size_t{cacheBlocks} * batch.pools);
}

void checkLastVisible(const Batch &batch) {
  const size_t rows = batch.tokens.size();
  if (batch.lastVisible.size() != rows)
    fail("a batch's lists disagree in length");
  for (size_t row = 0; row < rows; ++row) {
    const bool goesOn = row + 1 < rows && batch.sequences[row + 1] == batch.sequences[row];
    if (batch.lastVisible[row] < batch.positions[row] ||
        batch.lastVisible[row] > (goesOn ? batch.lastVisible[row + 1] : batch.positions[row]))
      fail("a batch's position ", batch.positions[row], " cannot see up to ",
           batch.lastVisible[row]);
  }
}

std::vector<int32_t> positionIdsOf(const Batch &batch, int32_t paddingId) {
  std::vector<int32_t> ids;
  int32_t latest = paddingId;
  for (size_t row = 0; row < batch.tokens.size(); ++row) {
    if (batch.positions[row] == 0)
      latest = paddingId;
    ids.push_back(batch.tokens[row] == paddingId ? paddingId : ++latest);
  }
  return ids;
}

std::vector<int32_t> hashesOf(const Batch &batch, const NgramHash &hash) {
  std::vector<int32_t> ids;
  std::vector<int32_t> latest;
  for (size_t row = 0; row < batch.tokens.size(); ++row) {
    if (row == 0 || batch.sequences[row] != batch.sequences[row - 1])
      latest = batch.earlier.at(batch.sequences[row]);
    latest.insert(latest.begin(), batch.tokens[row]);
    latest.resize(std::min(latest.size(), hash.multipliers.size()));
    if (latest.size() < std::min<size_t>(hash.multipliers.size(), batch.positions[row] + size_t{1}))
      fail("a batch lacks the tokens before position ", batch.positions[row]);
    ids.push_back(hash.idOf(latest));
  }
  return ids;
}

std::vector<int32_t> countingFrom(uint32_t first, size_t count) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

} // namespace

Batch Batch::ofSequence(const ModelShape &shape, std::span<const int32_t> tokens,
                        uint32_t firstPosition, std::span<const int32_t> earlier) {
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
  earlier = earlier.last(std::min(earlier.size(), limits::MaxNgramLength));
  batch.earlier = {{earlier.rbegin(), earlier.rend()}};
  if (shape.stateBytes != 0 && !tokens.empty()) {
    batch.stateSources = {firstPosition == 0 ? NoSlot : 0};
    batch.stateTargets.assign(tokens.size(), NoSlot);
    batch.stateTargets.back() = 0;
  }
  batch.completeInputs(shape);
  return batch;
}

void Batch::completeInputs(const ModelShape &shape) {
  inputs.resize(shape.inputs.size());
  for (size_t port = 0; port < inputs.size(); ++port) {
    const auto &[name, width, limit] = shape.inputs[port];
    auto &[ids, floats] = inputs[port];
    const auto hash = std::ranges::find(shape.task.ngrams, name, &NgramHash::port);
    if (limit == 0)
      floats.resize(tokens.size() * width);
    else if (ids.empty() && hash != shape.task.ngrams.end())
      ids = hashesOf(*this, *hash);
    else if (ids.empty() && name == names::PositionIds)
      ids = positionIdsOf(*this, shape.task.paddingId);
    else if (ids.empty() && std::ranges::count(names::PositionAxes, name) != 0)
      ids = positions;
    else
      ids.resize(tokens.size());
  }
}

void Batch::writeInputs(const Entry &entry, char *arena) const {
  size_t number = 0;
  for (const IngotPort &port : entry.ports)
    if (isInput(port))
      writeInput(number++, port, arena + port.offset);
}

void Batch::writeInput(size_t number, const IngotPort &port, char *target) const {
  const std::span bytes = port.element == INGOT_I32
                              ? std::as_bytes(std::span(inputs[number].ids))
                              : std::as_bytes(std::span(inputs[number].floats));
  const size_t rowBytes = bytes.size() / tokens.size();
  for (size_t row = 0; row < tokens.size(); ++row)
    std::memcpy(target + row * port.stride, &bytes[row * rowBytes], rowBytes);
}

void Batch::verify(const ModelShape &shape, uint32_t cacheBlocks, uint32_t stateSlots) const {
  const size_t rows = tokens.size();
  if (rows == 0 || rows > shape.maxRows)
    fail("a batch has ", rows, " rows, but the model takes 1 to ", shape.maxRows);
  if (positions.size() != rows || sequences.size() != rows || wanted.size() > rows)
    fail("a batch's lists disagree in length");
  for (size_t row = 0; row < rows; ++row) {
    checkIndex("token", tokens[row], shape.vocabSize);
    checkIndex("position", positions[row], shape.contextLength);
    const bool goesOn = row > 0 && sequences[row] == sequences[row - 1];
    if (shape.takesWholeTexts && !goesOn && positions[row] != 0)
      fail("a batch starts a text at position ", positions[row],
           ", but the model takes whole ones");
    if (goesOn && positions[row] != positions[row - 1] + 1)
      fail("a batch skips from position ", positions[row - 1], " to ", positions[row]);
  }
  for (const int32_t row : wanted)
    checkIndex("wanted row", row, rows);
  if (std::ranges::adjacent_find(wanted, std::greater_equal()) != wanted.end())
    fail("a batch's wanted rows do not ascend");
  if (!lastVisible.empty())
    checkLastVisible(*this);
  checkInputs(*this, shape);
  if (!shape.takesWholeTexts)
    checkPages(*this, shape, cacheBlocks);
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
          .workers = workers,
          .last_visible = (lastVisible.empty() ? positions : lastVisible).data()};
}

} // namespace ingot
