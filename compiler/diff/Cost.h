// What did the recipe cost?
#pragma once

#include "compiler/diff/Report.h"
#include "runtime/engine/Backend.h"

namespace ingot::diff {

/// Compares two fresh backends at each of `tokens`, and over the greedy text that follows them.
CostReport measureCost(Backend &exported, Backend &reference, std::span<const int32_t> tokens);

} // namespace ingot::diff
