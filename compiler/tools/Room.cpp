#include "compiler/tools/Room.h"

#include "compiler/calibrate/Calibrate.h"
#include "runtime/host/HostMemory.h"

namespace ingot::tools {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t ManyWeights = 50'000'000;

void requireSpace(const fs::path &folder, uint64_t bytes, const char *purpose, const char *advice) {
  std::error_code unknown;
  if (const uint64_t room = fs::space("." / folder, unknown).available; !unknown && room < bytes)
    fail(purpose, " needs ", describeBytes(bytes), ", but ",
         absolute("." / folder).lexically_normal().string(), " has ", describeBytes(room), " free",
         advice);
}

} // namespace

void checkRoom(const Checkpoint &checkpoint, const Recipe &recipe, const fs::path &output,
               bool always) {
  uint64_t weights = 0;
  for (const auto &[name, tensor] : checkpoint.tensors)
    weights += tensor->rows * tensor->columns;
  if (!always && weights < ManyWeights)
    return;
  const uint64_t bytes = plannedBytes(checkpoint, recipe);
  requireSpace(output.parent_path(), bytes, "the export",
               always ? "; `ingot list` shows what the cache holds, and INGOT_CACHE moves it" : "");
  // Calibration runs a copy of the model with a byte for each weight.
  if (recipe.calibration)
    requireSpace(fs::temp_directory_path(), weights, "calibration",
                 "; TMPDIR selects another place");
  notifyOfStep(notify, concat("exporting about ", describeBytes(bytes), " of weights"));
  const uint64_t memory = std::min(hostMemory(), availableHostMemory().value_or(UINT64_MAX));
  if (bytes > memory)
    notify(concat("only ", describeBytes(memory),
                  " of memory is free, so here the model will be "
                  "read from the disk as it runs, which is slow"));
  else if (recipe.calibration && weights > memory)
    notify(concat("calibration will be slow, as it reads ", describeBytes(weights), " and only ",
                  describeBytes(memory), " of memory is free"));
}

} // namespace ingot::tools
