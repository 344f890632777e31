#include "compiler/codegen/cuda/Tuning.h"

#include "runtime/support/Error.h"

#include "llvm/ADT/StringExtras.h"

#include <cstdlib>
#include <vector>

namespace ingot::cuda {
namespace {

struct Constant {
  const char *name;
  int64_t Tuning::*field;
  int64_t usual;
  std::vector<int64_t> others;
};

/// The usual values were the best on an H100. No other GPU has been measured.
const std::vector<Constant> &constants() {
  static const std::vector<Constant> table = {
      {"release", &Tuning::release, 3, {0, 1, 2}},
      {"prefetch_megabytes", &Tuning::prefetchMegabytes, 8, {0, 4, 16}},
      {"narrow_warps", &Tuning::narrowWarps, 16, {8, 32}},
      {"wide_warps", &Tuning::wideWarps, 8, {4, 16}},
      {"split_steps", &Tuning::splitSteps, 4, {8}},
      {"resident_warps", &Tuning::residentWarps, 32, {16}},
      {"least_tile_rows", &Tuning::leastTileRows, 49, {17, 65}},
      {"warp_rows", &Tuning::warpRows, 64, {32}},
      {"row_warps", &Tuning::rowWarps, 1, {2}},
      {"panel_warps", &Tuning::panelWarps, 4, {8}},
      {"gated_warp_rows", &Tuning::gatedWarpRows, 64, {32}},
      {"gated_row_warps", &Tuning::gatedRowWarps, 1, {2}},
      {"tile_steps", &Tuning::tileSteps, 4, {8}},
      {"tile_buffers", &Tuning::tileBuffers, 3, {2, 4}},
      {"span_blocks", &Tuning::spanBlocks, 16, {8, 32}},
      {"span_positions", &Tuning::spanPositions, 256, {128}},
      {"span_warps", &Tuning::spanWarps, 8, {4, 16}},
      {"span_columns", &Tuning::spanColumns, 64, {32, 128}},
      {"query_columns", &Tuning::queryColumns, 128, {64}},
      {"row_threads", &Tuning::rowThreads, 512, {256}},
      {"row_lanes", &Tuning::rowLanes, 8, {4}},
  };
  return table;
}

void apply(llvm::StringRef setting, Tuning &chosen) {
  std::string known;
  for (const auto &[name, field, usual, others] : constants()) {
    for (const int64_t value : others) {
      if (setting == concat(name, "=", value)) {
        chosen.*field = value;
        return;
      }
      known += concat(" ", name, "=", value);
    }
  }
  fail("INGOT_GPU_TUNING has '", setting.str(), "', which is not one of", known);
}

Tuning readTuning() {
  Tuning chosen{};
  for (const Constant &constant : constants())
    chosen.*constant.field = constant.usual;
  if (const char *given = std::getenv("INGOT_GPU_TUNING"); given && *given)
    for (const llvm::StringRef setting : llvm::split(given, ','))
      apply(setting, chosen);
  return chosen;
}

} // namespace

const Tuning &tuning() {
  static const Tuning chosen = readTuning();
  return chosen;
}

} // namespace ingot::cuda
