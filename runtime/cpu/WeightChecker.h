#pragma once

#include "runtime/cpu/StageWalker.h"
#include "runtime/model/LoadedModel.h"

namespace ingot {

/// Checks a model's weights against their digests before any result that came from them is used:
/// at once those that every step reads, and an expert or a row of a table after its first step.
/// Damaged weights are only wrong numbers, so running on them does no harm.
class WeightChecker {
public:
  /// Fails if the weights that every step reads are damaged.
  WeightChecker(const LoadedModel &model, const LoadedEntry &entry, StageWalker &walker);

  /// Notes the parts that this stage is about to read. Stages may not call it at the same time.
  void noteReads(size_t stage, const IngotStep &step) noexcept;
  bool readsSparsely(size_t stage) const { return !readsOfStage[stage].empty(); }
  /// Checks what has been noted. Once that fails, it fails at every call.
  void checkNoted();

private:
  struct Read {
    IngotSparseRead layout;
    std::vector<bool> isNoted;
  };

  void note(Read &read, int64_t id) noexcept;
  void check(const std::vector<uint64_t> &chunks);

  const LoadedModel &model;
  const LoadedEntry &entry;
  StageWalker &walker;
  std::vector<std::vector<Read>> readsOfStage;
  /// With its part. There is room for all, so that noting allocates nothing.
  std::vector<std::pair<const Read *, uint64_t>> unchecked;
  /// Their chunks, with room for all too: a rank that threw between two collectives would leave the
  /// others waiting.
  std::vector<uint64_t> uncheckedChunks;
};

} // namespace ingot
