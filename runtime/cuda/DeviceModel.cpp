#include "runtime/cuda/DeviceModel.h"

#include <cstring>
#include <future>

namespace ingot::cuda {
namespace {

/// Room for the longest step and some long block tables, so that the batch seldom has to move.
constexpr size_t LeastBatchBytes = size_t{1} << 16;

} // namespace

bool DeviceBatch::write(const Batch &batch, const Stream &stream) {
  rows = batch.tokens.size();
  wantedRows = batch.wanted.size();
  constexpr size_t RowWords = sizeof(IngotGpuRow) / sizeof(int32_t);
  words.resize(batch.pools * (rows * RowWords));
  for (size_t pool = 0; pool < batch.pools; ++pool) {
    const size_t first = pool * rows * RowWords;
    const size_t tables = words.size() - first + pool * batch.tablesOf(pool).size();
    for (size_t row = 0; row < rows; ++row) {
      const size_t table = tables + size_t{batch.blockTableStride} * batch.sequences[row];
      const IngotGpuRow entry{.token = batch.tokens[row],
                              .position = batch.positions[row],
                              .block_table = static_cast<int32_t>(table),
                              .wanted = row < wantedRows ? batch.wanted[row] : 0};
      std::memcpy(&words[first + row * RowWords], &entry, sizeof entry);
    }
  }
  words.insert(words.end(), batch.blockTables.begin(), batch.blockTables.end());

  const size_t bytes = words.size() * sizeof(int32_t);
  const bool moves = bytes > memory.size();
  if (moves) {
    stream.wait();
    memory = DeviceMemory(std::max(2 * bytes, LeastBatchBytes), "a batch");
  }
  stream.write(memory, {reinterpret_cast<const char *>(words.data()), bytes});
  return moves;
}

DeviceModel::DeviceModel(const LoadedModel &model, std::shared_ptr<const Module> module)
    : stages(model.main().stages), module(std::move(module)),
      weights(model.main().entry.weights.size(), "the weights") {
  // All of the weights are read anyway, so they are checked while they are copied.
  std::future<void> check = std::async([&] { model.main().chunks.checkAll(); });
  const Stream stream;
  stream.write(weights, model.main().entry.weights);
  stream.wait();
  check.get();
}

void DeviceModel::launch(size_t stage, const DeviceBatch &batch, const DeviceMemory &arena,
                         const DeviceMemory &cache, const Stream &stream) const {
  const IngotStage &entry = stages[stage];
  for (const Module::Kernel &kernel : module->kernelsOf(stage)) {
    const IngotLaunch &launch = kernel.launch;
    const uint32_t rows = launch.only_wanted_rows ? batch.wantedRows : batch.rows;
    if (rows < launch.least_rows || rows > launch.most_rows)
      continue;
    std::vector<uint64_t> values = {batch.addressOf(entry.pool), weights.address(), arena.address(),
                                    cache.address(), rows};
    values.insert(values.end(), entry.arguments, entry.arguments + entry.argument_count);
    std::vector<void *> parameters;
    parameters.reserve(values.size());
    for (uint64_t &value : values)
      parameters.push_back(&value);
    driver.cuLaunchKernel(kernel.function,
                          (rows + launch.rows_per_block - 1) / launch.rows_per_block,
                          launch.blocks_y, launch.blocks_z, launch.threads, 1, 1,
                          /*sharedMemBytes=*/0, stream.handle(), parameters.data(), nullptr);
  }
}

} // namespace ingot::cuda
