#pragma once

#include "runtime/backend/Backend.h"

namespace ingot::diff {

/// Each step reads the recurrent state in one, and writes that in the other.
constexpr uint32_t StateSlots = 2;

/// Steps at consecutive positions, which eager takes as one batch so that it unpacks each weight
/// only once.
using Sweep = std::vector<Batch>;

/// Steps that take every path through the kernels and cover all of `tokens`, which are repeated if
/// there are too few. A sweep follows on from the one before it, or starts again at position 0.
std::vector<Sweep> planSteps(const ModelShape &shape, std::span<const int32_t> tokens);

/// The one batch that does the work of a sweep.
Batch joined(const Sweep &sweep);

} // namespace ingot::diff
