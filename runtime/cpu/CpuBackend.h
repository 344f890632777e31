#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/backend/Profile.h"
#include "runtime/cpu/StageWalker.h"
#include "runtime/cpu/WeightChecker.h"
#include "runtime/group/Collectives.h"
#include "runtime/host/LazyMemory.h"
#include "runtime/model/LoadedModel.h"

#include <deque>
#include <memory>
#include <optional>

namespace ingot {

/// Runs an entry of an exported model on this machine's threads.
class CpuBackend : public Backend {
public:
  /// For the main entry. With 0 `threads`, as many as the process may use. A shard needs the
  /// `group` of its ranks, which must outlive it and must all run the same batches.
  explicit CpuBackend(const std::shared_ptr<const LoadedModel> &loaded, unsigned threads = 0,
                      Group *group = nullptr);
  /// For any entry, on threads that others may use too.
  CpuBackend(std::shared_ptr<const LoadedModel> loaded, const LoadedEntry &entry,
             std::shared_ptr<StageWalker> walker);

  ModelShape shape() const override { return modelShape; }
  unsigned threads() const override { return walker->threads(); }
  size_t invariantRows() const override { return SIZE_MAX; }
  std::unique_ptr<Backend> openEntry(std::string_view name) override;
  MemoryUse memoryUse() const override;
  const Profile &startProfile() override { return measured.emplace(entry.stages); }
  void reserveCache(uint32_t blocks) override;
  void reserveStates(uint32_t slots) override;
  std::optional<HostCache> hostCache() override;
  void run(const Batch &batch) override;
  bool runPart(const Batch &batch, size_t part) override;
  std::span<const float> outputIn(size_t port, size_t index, RowBuffer &buffer) override;
  void forEach(uint32_t count, const std::function<void(size_t)> &task) override {
    walker->forEach(count, task);
  }

protected:
  /// Fails if the model cannot run this batch.
  void verify(const Batch &batch) const { batch.verify(modelShape, cache->blocks, stateSlots); }

private:
  void beginStep(const Batch &batch);
  void endStep();
  /// `seconds` is empty, or gets the time of each stage.
  void walk(std::span<double> seconds);
  /// Stops after each stage with experts, whose route the next may overwrite.
  void timeStages(size_t first, size_t end, std::span<double> seconds);
  /// Runs the stage a few rows at a time, so that little of its table is mapped.
  void lookUp(size_t index);

  std::shared_ptr<const LoadedModel> model;
  const LoadedEntry &entry;
  ModelShape modelShape;
  std::vector<StageWalker::Stage> stages;
  /// The indices of the collectives and large lookups, which the calling thread leads one by one.
  std::vector<size_t> callerLed;
  /// The current batch, for each pool.
  std::vector<IngotStep> steps;
  LazyMemory arenaMemory;
  struct Cache {
    LazyMemory memory;
    uint32_t blocks = 0;
  };
  std::shared_ptr<Cache> cache = std::make_shared<Cache>();
  LazyMemory stateMemory;
  uint32_t stateSlots = 0;
  std::optional<Profile> measured;
  std::optional<Collectives> collectives;
  std::shared_ptr<StageWalker> walker;
  WeightChecker checker;
  /// What the stages' `onStart` point to.
  std::deque<std::function<void(const IngotStep &)>> watchers;
};

} // namespace ingot
