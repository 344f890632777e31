#include "runtime/cuda/DeviceBatch.h"

#include <algorithm>

namespace ingot::cuda {
namespace {

/// Room for the longest step and some long block tables, so that the batch seldom has to move.
constexpr size_t LeastBatchBytes = size_t{1} << 16;

} // namespace

bool DeviceBatch::write(const Batch &batch, const Stream &stream) {
  const size_t rows = batch.tokens.size();
  pools = batch.pools;
  sizes.rows = {static_cast<uint32_t>(rows), static_cast<uint32_t>(batch.wanted.size())};
  const size_t detailsOffset = pools * rows * sizeof(IngotGpuRow);
  const size_t tablesOffset = detailsOffset + rows * sizeof(IngotGpuDetails);
  const size_t bytes = tablesOffset + batch.blockTables.size() * sizeof(int32_t);
  const bool moves = bytes > memory.size();
  if (moves) {
    stream.wait();
    const size_t room = std::max(2 * bytes, LeastBatchBytes);
    copy = PinnedMemory(room, "a batch");
    memory = DeviceMemory(room, "a batch");
  }

  for (size_t pool = 0; pool < pools; ++pool) {
    const size_t offset = pool * rows * sizeof(IngotGpuRow);
    const size_t tables =
        (tablesOffset - offset) / sizeof(int32_t) + pool * batch.tablesOf(pool).size();
    auto *own = reinterpret_cast<IngotGpuRow *>(copy.data() + offset);
    for (size_t row = 0; row < rows; ++row) {
      const size_t table = tables + size_t{batch.blockTableStride} * batch.sequences[row];
      own[row] = {.token = batch.tokens[row],
                  .position = batch.positions[row],
                  .block_table = static_cast<int32_t>(table),
                  .wanted = row < batch.wanted.size() ? batch.wanted[row] : 0};
    }
  }
  describe(batch, {reinterpret_cast<IngotGpuDetails *>(copy.data() + detailsOffset), rows});
  std::ranges::copy(batch.blockTables, reinterpret_cast<int32_t *>(copy.data() + tablesOffset));
  stream.write(memory, 0, {copy.data(), bytes});
  return moves;
}

void DeviceBatch::describe(const Batch &batch, std::span<IngotGpuDetails> details) {
  const bool hasStates = !batch.stateTargets.empty();
  const std::vector<int32_t> &sequences = batch.sequences;
  const std::vector<int32_t> &wanted = batch.wanted;
  auto &[runs, wantedRuns] = sizes.runs;
  runs = wantedRuns = 0;
  for (int32_t row = 0; row < std::ssize(details); ++row) {
    details[row] = {.last_visible =
                        (batch.lastVisible.empty() ? batch.positions : batch.lastVisible)[row],
                    .state_source = hasStates ? batch.stateSources[sequences[row]] : NoSlot,
                    .state_target = hasStates ? batch.stateTargets[row] : NoSlot};
    if (row == 0 || sequences[row] != sequences[row - 1])
      details[runs++].first = row;
    details[runs - 1].end = row + 1;
  }
  for (int32_t index = 0; index < std::ssize(wanted); ++index) {
    if (index == 0 || sequences[wanted[index]] != sequences[wanted[index - 1]] ||
        wanted[index] < wanted[index - 1])
      details[wantedRuns++].wanted_first = index;
    details[wantedRuns - 1].wanted_end = index + 1;
  }
}

void DeviceBatch::writeInputs(const Batch &batch, const Entry &entry, const DeviceMemory &arena,
                              const Stream &stream) {
  const size_t rows = batch.tokens.size();
  size_t bytes = 0;
  for (const IngotPort &port : entry.ports)
    bytes += isInput(port) ? rows * port.stride : 0;
  inputs.reserve(bytes, "the inputs of a batch");
  char *next = inputs.data();
  size_t number = 0;
  for (const IngotPort &port : entry.ports) {
    if (!isInput(port))
      continue;
    // Kernels may read the padding of a row.
    std::fill_n(next, rows * port.stride, 0);
    batch.writeInput(number++, port, next);
    stream.write(arena, port.offset, {next, rows * port.stride});
    next += rows * port.stride;
  }
}

} // namespace ingot::cuda
