// A matrix with a low-rank change, which is worked out for the rows that are read.
#pragma once

#include "compiler/frontend/files/Tensors.h"

namespace ingot {

/// base + factor * left * right, where left is [rows, rank] and right is [rank, columns]. The
/// result is computed in f32, and `type` is its default for rounding.
SharedTensor addLowRank(SharedTensor base, SharedTensor left, SharedTensor right, float factor,
                        FloatType type);

/// Scales each row, or each column, to the length that the vector `lengths` gives it.
SharedTensor withLengths(SharedTensor matrix, const Tensor &lengths, Axis of);

} // namespace ingot
