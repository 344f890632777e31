#pragma once

#include "runtime/include/ingot_abi.h"

#include <span>

namespace ingot {

/// Calls `visit` with the number of each expert that a row of this step has chosen, once for each
/// such row. It holds from just before the stage until the next one starts.
template <typename Visit>
void forEachChosenExpert(const IngotStage &stage, const IngotStep &step, Visit visit) {
  for (size_t row = 0; row < (stage.only_wanted_rows ? step.wanted_rows : step.rows); ++row) {
    const void *route =
        static_cast<const char *>(step.arena) + stage.route_offset + row * stage.route_stride;
    for (const float number : std::span(static_cast<const float *>(route), stage.experts_per_row))
      if (number >= 0 && number < static_cast<float>(stage.experts))
        visit(static_cast<int64_t>(number));
  }
}

} // namespace ingot
