#include "compiler/codegen/cuda/Tuning.h"

#include "runtime/support/Error.h"

#include <array>
#include <cstdlib>

namespace ingot::cuda {
namespace {

struct Alternative {
  const char *name;
  int64_t Tuning::*field;
  int64_t value;
};

constexpr auto Alternatives = std::to_array<Alternative>({
    {"joined_blocks", &Tuning::joinedBlocks, 0},
    {"large_block_threads", &Tuning::largeBlockThreads, 256},
    {"small_block_threads", &Tuning::smallBlockThreads, 128},
    {"small_block_threads", &Tuning::smallBlockThreads, 512},
    {"least_tensor_rows", &Tuning::leastTensorRows, 5},
    {"least_tensor_rows", &Tuning::leastTensorRows, 33},
    {"span_blocks", &Tuning::spanBlocks, 8},
    {"span_blocks", &Tuning::spanBlocks, 32},
    {"row_threads", &Tuning::rowThreads, 256},
});

Tuning readTuning() {
  Tuning chosen;
  const char *given = std::getenv("INGOT_GPU_TUNING");
  if (given == nullptr || *given == '\0')
    return chosen;
  std::string known;
  for (const auto &[name, field, value] : Alternatives) {
    const std::string setting = concat(name, "=", value);
    if (setting == given) {
      chosen.*field = value;
      return chosen;
    }
    known += " " + setting;
  }
  fail("INGOT_GPU_TUNING is '", given, "', and not one of", known);
}

} // namespace

const Tuning &tuning() {
  static const Tuning chosen = readTuning();
  return chosen;
}

} // namespace ingot::cuda
