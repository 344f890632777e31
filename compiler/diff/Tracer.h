#pragma once

#include "compiler/diff/Device.h"
#include "compiler/diff/Steps.h"
#include "compiler/eager/Rows.h"
#include "compiler/format/Description.h"
#include "runtime/device/RunnableModel.h"

#include <map>

namespace ingot::diff {

/// What a stage wrote for one op, over all steps of a sweep. A recurrent state is one row, as the
/// last step left it.
struct Snapshot {
  struct Origin {
    int64_t position;
    int64_t stepRows;
  };

  size_t stage = 0;
  eager::Rows rows;
  std::vector<Origin> origins; ///< Of each row.
  /// The index in `rows.values` of the first int8 block whose stored sums are not those of its
  /// codes.
  std::optional<size_t> wrongSums;
};

/// Runs an export stage by stage, only as far as eager has come. Each step of a sweep has an arena
/// of its own, so that all of them can wait at the same stage; they share the KV cache.
class Tracer {
public:
  /// With a `lender`, it has the cache of that one.
  Tracer(const RunnableModel &model, const LoadedEntry &loaded, const Description &description,
         uint32_t cacheBlocks, unsigned threads, const Tracer *lender = nullptr);

  /// `steps` must last until the next call.
  void start(const Sweep &steps);
  /// Runs up to the stage that writes the op with this label; nothing if no stage does.
  std::optional<Snapshot> take(const std::string &label);
  /// Runs the remaining stages. Fails if any wrote a result that was not taken.
  void finish();

private:
  void runNextStage();
  Snapshot read(const ResultEntry &result) const;
  Snapshot readState(const ResultEntry &result) const;
  void readCached(const ResultEntry &result, const Batch &step, int64_t position,
                  std::span<float> row) const;
  const char *bytesAt(Device::Memory &memory, uint64_t offset, uint64_t size) const;

  const RunnableModel &model;
  const LoadedEntry &loaded;
  const Description &description;
  std::map<std::string, size_t> writers;
  std::unique_ptr<Device> device;
  std::shared_ptr<Device::Memory> cache;
  std::unique_ptr<Device::Memory> states;

  const Sweep *sweep = nullptr;
  std::vector<std::unique_ptr<Device::Memory>> arenas;
  size_t nextStage = 0;
  std::map<std::string, Snapshot> waiting;
};

} // namespace ingot::diff
