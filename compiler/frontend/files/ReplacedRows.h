#pragma once

#include "compiler/frontend/files/Tensor.h"

namespace ingot {

/// The matrix, with row i of `others` in place of its row `places[i]`. The result is read in f32,
/// and `type` is its default for rounding.
SharedTensor replaceRows(SharedTensor matrix, std::span<const int64_t> places, SharedTensor others,
                         FloatType type);

} // namespace ingot
