#include "runtime/cuda/DeviceModel.h"

#include <algorithm>
#include <future>
#include <utility>

namespace ingot::cuda {

DeviceModel::Weights::Weights(const Entry &entry, bool hasHostExperts) {
  const size_t hostBytes = hasHostExperts ? entry.header.expert_bytes : 0;
  onDevice = DeviceMemory(std::max<size_t>(entry.weights.size() - hostBytes, 1), "the weights");
  experts = others = onDevice.address() - hostBytes;
  if (hostBytes != 0) {
    onHost = PinnedMemory(hostBytes, "the experts");
    entry.weights.copy(onHost.data(), hostBytes);
    experts = onHost.address();
  }
  const Stream stream;
  stream.write(onDevice, 0, entry.weights.substr(hostBytes));
  stream.wait();
}

DeviceModel::DeviceModel(const LoadedModel &model, std::shared_ptr<const Module> module,
                         bool hasHostExperts)
    : module(std::move(module)),
      overlapsKernels(std::ranges::count(model.variant().features, DependentLaunch) != 0) {
  for (const LoadedEntry &loaded : model.allEntries()) {
    if (weights.contains(loaded.entry.header.weights.offset))
      continue;
    // All of the weights are read anyway, so they are checked while they are copied.
    std::future<void> check = std::async([&] { loaded.chunks.checkAll(); });
    weights.try_emplace(loaded.entry.header.weights.offset, loaded.entry, hasHostExperts);
    check.get();
  }
}

void DeviceModel::launch(const LoadedEntry &entry, size_t first, size_t end,
                         const StepMemory &memory, const Stream &stream) const {
  const Weights &own = weights.at(entry.entry.header.weights.offset);
  const LaunchAttribute mayStartEarly{.id = ProgrammaticSerialization, .value = {1}};
  bool followsKernel = false;
  std::vector<uint64_t> values;
  std::vector<void *> parameters;
  for (const IngotStage &stage : std::span(entry.stages).subspan(first, end - first)) {
    for (const Module::Kernel &kernel : module->kernelsOf(stage)) {
      const IngotLaunch &launch = kernel.launch;
      const size_t set = launch.only_wanted_rows ? 1 : 0;
      const uint32_t rows = memory.batch.sizes.rows.at(set);
      const uint32_t runs = memory.batch.sizes.runs.at(set);
      if (rows < launch.least_rows || rows > launch.most_rows)
        continue;
      values = {memory.batch.rowsOf(stage.pool), own.others, memory.arena, memory.cache, rows};
      values.insert(values.end(), stage.arguments, stage.arguments + stage.argument_count);
      values.insert(values.end(), {memory.batch.details(), memory.states, own.experts, runs});
      parameters.clear();
      for (uint64_t &value : values)
        parameters.push_back(&value);
      const uint32_t blocks = (launch.flags & INGOT_LAUNCH_BY_RUNS) != 0
                                  ? rows / launch.rows_per_block + runs
                                  : (rows + launch.rows_per_block - 1) / launch.rows_per_block;
      if (std::exchange(followsKernel, true) && overlapsKernels) {
        LaunchConfig config{.blocks = {blocks, launch.blocks_y, launch.blocks_z},
                            .threads = {launch.threads, 1, 1},
                            .sharedBytes = launch.shared_bytes,
                            .stream = stream.handle(),
                            .attributes = &mayStartEarly,
                            .attributeCount = 1};
        driver.cuLaunchKernelEx(&config, kernel.function, parameters.data(), nullptr);
      } else {
        driver.cuLaunchKernel(kernel.function, blocks, launch.blocks_y, launch.blocks_z,
                              launch.threads, 1, 1, launch.shared_bytes, stream.handle(),
                              parameters.data(), nullptr);
      }
    }
  }
}

uint32_t DeviceModel::maximaPerRow(const LoadedEntry &entry) const {
  for (const IngotStage &stage : entry.stages)
    for (const Module::Kernel &kernel : module->kernelsOf(stage))
      if ((kernel.launch.flags & INGOT_LAUNCH_FINDS_MAXIMA) != 0)
        return kernel.launch.blocks_y;
  return 0;
}

} // namespace ingot::cuda
